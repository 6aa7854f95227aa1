//! Making sure that the launcher and the command have the same MPI as this program.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use parsu_comm::World;

fn version(program: &OsStr) -> io::Result<String> {
    let answer = Command::new(program).arg("--version").stdin(Stdio::null()).output()?;
    if !answer.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&answer.stderr).trim().to_owned()));
    }
    Ok(String::from_utf8_lossy(&answer.stdout).trim().into())
}

/// The `mpirun` of this program's MPI: its name, or its path if another MPI's precedes it on `PATH`.
pub fn mpirun() -> Result<&'static str> {
    static PROGRAM: LazyLock<Option<String>> = LazyLock::new(|| {
        let (library, search_path) = (World::library(), env::var_os("PATH").unwrap_or_default());
        let paths = env::split_paths(&search_path)
            .filter_map(|directory| Some(directory.join("mpirun").to_str()?.into()));
        let mut candidates = ["mpirun", library.debian_mpirun()].map(String::from).into_iter().chain(paths);
        candidates.find(|program| version(program.as_ref()).is_ok_and(|version| library.is_kin(&version)))
    });
    PROGRAM.as_deref().with_context(|| {
        let library = World::library();
        format!("this program was built with {library}, whose mpirun is not on PATH. Is its module loaded?")
    })
}

/// Refuses a command that cannot start, which a launcher would not tell apart from hosts that are down.
pub(super) fn check_command(program: &OsStr) -> Result<()> {
    let name = program.display();
    ensure!(
        program != ":" && !program.as_encoded_bytes().starts_with(b"-"),
        "a launcher would not read {name} as a program name. Give its absolute path"
    );
    let version = version(program).with_context(|| format!("cannot start {name}, which must be on PATH"))?;
    let library = World::library();
    ensure!(
        library.is_kin(&version),
        "{name} is {version}. It needs its own su-launch: this is for {library}"
    );
    Ok(())
}
