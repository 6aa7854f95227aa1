# What the scripts that build share. They source it from the top of the checkout.
# shellcheck shell=bash

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

warn() { printf '%s: %s\n' "scripts/${0##*/}" "$1" >&2; }
die() { warn "$1"; exit 1; }

require_rust() {
    local least found
    least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    read -r _ found _ < <(cargo --version 2>/dev/null) || true
    if [[ ! $found ]] || ! printf '%s\n' "$least" "$found" | sort --version-sort --check=quiet; then
        die "Rust $least or later is needed. https://rustup.rs installs it without root"
    fi
}

# Asking for the thing itself, and not for its package, respects what a site has built.
has_mpi() { [[ ${MPI_PKG_CONFIG-}${CRAY_MPICH_DIR-} ]] || "${MPICC:-mpicc}" -E -include mpi.h -x c /dev/null; } &>/dev/null
has_hdf5() { [[ ${HDF5_DIR-} || -f /usr/include/H5pubconf.h ]] || pkg-config --exists hdf5; } &>/dev/null
wants_hdf5() {
    [[ ${PARSU_HDF5-} =~ ^(no|)$ ]] || die "PARSU_HDF5 can only be no, not '$PARSU_HDF5'"
    [[ ${PARSU_HDF5-} != no ]]
}

# Looks where bindgen does.
has_libclang() {
    local folders folder
    [[ ! ${LIBCLANG_PATH-} ]] || return 0
    IFS=: read -ra folders <<<"$(llvm-config --libdir):${LD_LIBRARY_PATH-}:${LIBRARY_PATH-}"
    for folder in "${folders[@]}" /usr/{,local/}lib*{,/*,/*/*}/; do
        if compgen -G "$folder/libclang.so*" || compgen -G "$folder/libclang-[0-9]*.so*"; then return 0; fi
    done
    return 1
} &>/dev/null

# release VERB [ARGUMENT]... runs cargo on all that can be built here. Every script uses it, so one build serves all.
release() {
    local mpi stamp=$CARGO_TARGET_DIR/mpi scope=(--workspace)
    if ! { wants_hdf5 && has_hdf5; }; then scope+=(--exclude parsu-hdf5 --no-default-features); fi
    # A libclang that came without the rest of LLVM lacks stddef.h, and can borrow the C compiler's.
    local -x BINDGEN_EXTRA_CLANG_ARGS=${BINDGEN_EXTRA_CLANG_ARGS-}
    BINDGEN_EXTRA_CLANG_ARGS+=" -idirafter '$(cc -print-file-name=include)'"
    # Cargo does not notice that another MPI has been loaded.
    mpi="${MPI_PKG_CONFIG-} ${CRAY_MPICH_DIR-} $("${MPICC:-mpicc}" -show 2>/dev/null || true)"
    if [[ ! -f $stamp || $(<"$stamp") != "$mpi" ]]; then
        if [[ -d $CARGO_TARGET_DIR/release ]]; then cargo clean --quiet --release --locked -p mpi-sys -p parsu; fi
        mkdir -p "$CARGO_TARGET_DIR"
        echo "$mpi" >"$stamp"
    fi
    cargo "$1" --release --locked "${scope[@]}" "${@:2}"
}

use_local_mpi() {
    set -a
    # shellcheck source=/dev/null
    source scripts/local-mpi.env
    set +a
}
