//! The program's allocator.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, for which the bindings have no name.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

/// With less `--memory`, what the allocator holds back would take a process with many threads past it.
pub(crate) const ROOMY_BYTES: usize = 1 << 30;

/// For a process with many threads. By default each thread's few live bytes hold whole huge pages, and what it frees is
/// kept for a second, which together come to several times `--memory`. A shorter delay costs more page faults.
#[expect(unsafe_code, reason = "neither setting has a safe binding")]
pub(crate) fn be_frugal(purge_delay_millis: std::ffi::c_long) {
    // SAFETY: it takes no pointer, and other threads only read the option.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, purge_delay_millis) };
    // SAFETY: it takes no pointer. If it fails, the pages stay as they were.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64);
    }
}
