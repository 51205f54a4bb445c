#!/bin/sh
# Builds a tarball, and on Debian a package, that need nothing but the system's C and C++ libraries.
# See docs/install.md for the variables.
set -eu
cd "$(dirname "$0")/.."
. scripts/env.sh
umask 022

# The prebuilt RocksDB is a shared library in a cache, so it is compiled in, as by `cargo install`.
unset ROCKSDB_LIB_DIR CARGO_BUILD_RUSTFLAGS
export CARGO_TARGET_DIR="${ROWBACK_DIST_TARGET:-$ROWBACK_DEV/dist-target}"
out="${ROWBACK_DIST:-$ROWBACK_DEV/dist}"
cargo build --release --locked --package rowback-cli

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
program="$work/rowback"
strip -o "$program" "$CARGO_TARGET_DIR/release/rowback"
linkage=$(readelf --dynamic "$program")
if echo "$linkage" | grep -E 'RPATH|RUNPATH|librocksdb' >&2; then
    echo "error: the program would need a library from this machine; unset RUSTFLAGS and the ROCKSDB_ variables" >&2
    exit 1
fi
version=$("$program" --version | cut -d ' ' -f 2)
mkdir -p "$out"

# lay_out PREFIX ZSH_FOLDER: what the tarball and the package share.
lay_out() {
    install -D "$program" "$1/bin/rowback"
    "$program" manual --out "$1/share/man/man1" >/dev/null
    for pair in bash:bash-completion/completions/rowback "zsh:zsh/$2/_rowback" fish:fish/vendor_completions.d/rowback.fish; do
        mkdir -p "$(dirname "$1/share/${pair#*:}")"
        "$program" completions "${pair%%:*}" >"$1/share/${pair#*:}"
    done
    install -D -m 644 -t "$1/share/doc/rowback" README.md CHANGELOG.md LICENSE
    install -D -m 644 -t "$1/share/doc/rowback/docs" docs/*
    install -D -m 644 -t "$1/share/doc/rowback/deploy" deploy/rowback.service deploy/rowback.toml
}

tarball() {
    name="rowback-$version-$(rustc --print host-tuple)"
    lay_out "$work/$name" site-functions
    tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "$out/$name.tar.gz" -C "$work" "$name"
    echo "Built $out/$name.tar.gz"
}

package() {
    root="$work/debian/rowback"
    lay_out "$root/usr" vendor-completions
    gzip -9n "$root"/usr/share/man/man1/*
    mv "$root/usr/share/doc/rowback/LICENSE" "$root/usr/share/doc/rowback/copyright"
    mkdir -p "$root/lib/systemd/system"
    sed 's|/usr/local/bin/|/usr/bin/|' deploy/rowback.service >"$root/lib/systemd/system/rowback.service"
    install -D -m 644 -t "$root/etc/rowback" deploy/rowback.toml
    install -m 600 deploy/debian/environment "$root/etc/rowback"
    install -D -t "$root/DEBIAN" deploy/debian/postinst deploy/debian/prerm
    (cd "$root" && find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles)
    (cd "$root" && find lib usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)

    # dpkg-shlibdeps works only in what looks like a source package.
    : >"$work/debian/control"
    libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/rowback")
    architecture=$(dpkg --print-architecture)
    {
        cat deploy/debian/control
        echo "Version: $version"
        echo "Architecture: $architecture"
        echo "Maintainer: ${ROWBACK_MAINTAINER:-$(git config user.name || id -un) <$(git config user.email || echo root@localhost)>}"
        echo "Installed-Size: $(du -sk "$root" | cut -f 1)"
        echo "Depends: ${libraries#shlibs:Depends=}, adduser"
    } >"$root/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$root" "$out/rowback_${version}_$architecture.deb" >/dev/null
    echo "Built $out/rowback_${version}_$architecture.deb"
}

tarball
if command -v dpkg-shlibdeps >/dev/null; then package; else echo "LEFT OUT: the Debian package needs dpkg-dev" >&2; fi
