//! Records in the commands where their libraries lie, so that they run without the modules that built them.
//!
//! `mpicc` does the same for a C program. The `mpi` crate takes its flags, and drops that one.

use std::env;
use std::path::{Path, PathBuf};

fn main() {
    for variable in ["MPICC", "MPI_PKG_CONFIG", "HDF5_DIR"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let mpi = build_probe_mpi::probe().map(|library| library.lib_paths).unwrap_or_default();
    // The loader searches the system's folders anyway, and Debian's MPI and HDF5 are reached from there.
    let is_searched = |folder: &PathBuf| folder.starts_with("/usr/lib") || folder == Path::new("/usr/lib64");
    for folder in mpi.into_iter().chain(hdf5_folders()).filter(|folder| !is_searched(folder)) {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    }
}

/// Where the `hdf5` crate finds its library.
fn hdf5_folders() -> Vec<PathBuf> {
    match env::var_os("HDF5_DIR") {
        _ if env::var_os("CARGO_FEATURE_HDF5").is_none() => Vec::new(),
        Some(root) => vec![PathBuf::from(root).join("lib")],
        None => {
            let found = pkg_config::Config::new().cargo_metadata(false).probe("hdf5");
            found.map(|library| library.link_paths).unwrap_or_default()
        }
    }
}
