//! The program's allocator.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, for which the bindings have no name.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
const PURGE_DELAY_MILLIS: std::ffi::c_long = 1;

/// For a process with a thread for each client. By default each thread's few live bytes hold whole huge pages, and what a
/// statement frees is kept for a second, which together come to several times `--memory`.
#[expect(unsafe_code, reason = "neither setting has a safe binding")]
pub(crate) fn be_frugal() {
    // SAFETY: it takes no pointer, and other threads only read the option.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, PURGE_DELAY_MILLIS) };
    // SAFETY: it takes no pointer. If it fails, the pages stay as they were.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64);
    }
}
