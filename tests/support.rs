//! A folder to run commands in, and ways to look at what they did.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use libsu::{Batch, su_file, trace_bytes};
use parsu_comm::World;
use tempfile::TempDir;

/// A command that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(180);

/// The variables that keep `mpirun` quick and on this machine.
fn mpi_settings() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../scripts/local-mpi.env").lines().filter_map(|line| line.split_once('='))
}

/// The folder with the commands under test.
pub fn bin_folder() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_su-parrun")).parent().unwrap()
}

pub fn is_open_mpi() -> bool {
    World::library().is_open_mpi()
}

/// An `IN` that is standard input, also under `mpirun`. MPICH's cannot pass it on, so it goes round by a named pipe.
pub fn stdin(is_launched: bool) -> &'static str {
    if is_launched && !is_open_mpi() { "/dev/fd/3 3<&0 </dev/null" } else { "-" }
}

/// The `PATH` of commands under test. Its `mpirun` is that of their MPI, and passes output on as it is.
fn search_path() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let (inherited, name) = (std::env::var("PATH").unwrap(), parsu::launch::mpirun().unwrap());
        let options = World::library().raw_options().join(" ");
        if name == "mpirun" && options.is_empty() {
            return inherited;
        }
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&folder).unwrap();
        // su-launch gives the options itself. The script is renamed into place, since another run may be using it.
        let script = format!(
            r#"printf '#!/bin/sh\ncase "$*" in --version | *:raw*) ;; *) set -- {options} "$@" ;; esac\nexec "%s" "$@"\n' \
                 "$(command -v {name})" >$$ && chmod +x $$ && mv $$ mpirun"#
        );
        assert!(Command::new("sh").args(["-c", &script]).current_dir(&folder).status().unwrap().success());
        format!("{}:{inherited}", folder.display())
    });
    &PATH
}

/// Says that a test cannot run here, where the test runner does not hide it.
pub fn skip(why: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::Write::write_all(&mut std::io::stderr(), format!("skipped {test}: {why}\n").as_bytes()).unwrap();
}

/// A working directory, and one for Open MPI's session files. Concurrent `mpirun`s race on creating and removing
/// a shared session directory.
pub struct Sandbox(TempDir, TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// The shell command `line`, under `mpirun` unless `ranks` is 0. The sandbox's `bin` is on its `PATH`.
    pub fn command(&self, ranks: usize, line: &str) -> Command {
        let launcher = if ranks > 0 { format!("mpirun -n {ranks} ") } else { String::new() };
        let path = format!("{}:{}:{}", bin_folder().display(), self.path("bin").display(), search_path());
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", &format!("{launcher}{line}")]).current_dir(&self.0);
        command.env("PATH", path).env_remove("CWPROOT").envs(mpi_settings());
        command.env("OMPI_MCA_orte_tmpdir_base", self.1.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, ranks: usize, line: &str) -> Ran {
        Ran::wait(self.command(ranks, line).spawn().unwrap(), line)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// The content of a file, or of a data set's fragments one after another.
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        if self.path(name).is_file() {
            return fs::read(self.path(name)).unwrap();
        }
        let fragments =
            self.list(name).into_iter().filter(|file| file.starts_with("part-") && file.ends_with(".su"));
        fragments.flat_map(|file| self.bytes(&format!("{name}/{file}"))).collect()
    }

    /// The traces of an SU file or a data set, in this machine's byte order.
    pub fn traces(&self, name: &str) -> Batch {
        let (bytes, mut traces) = (self.bytes(name), Batch::default());
        let (order, ns) = su_file::recognise(&bytes, None).unwrap();
        traces.reset(ns, 0..(bytes.len() / trace_bytes(ns)) as u64);
        traces.bytes_mut().copy_from_slice(&bytes);
        order.convert(traces.bytes_mut(), ns);
        traces
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.bytes(name)).unwrap()
    }

    /// The names in a folder, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }
}

/// A command that has ended.
pub struct Ran {
    line: String,
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn wait(mut child: Child, line: &str) -> Self {
        fn drain(pipe: Option<impl Read + Send + 'static>) -> std::thread::JoinHandle<Vec<u8>> {
            std::thread::spawn(|| {
                let mut bytes = Vec::new();
                pipe.map(|mut pipe| pipe.read_to_end(&mut bytes).unwrap());
                bytes
            })
        }
        let (stdout, stderr, started) =
            (drain(child.stdout.take()), drain(child.stderr.take()), Instant::now());
        while child.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        child.kill().unwrap();
        let code = child.wait().unwrap().code();
        assert!(started.elapsed() < PATIENCE, "{line} hangs");
        let stderr = String::from_utf8_lossy(&stderr.join().unwrap()).into();
        Self { line: line.into(), code, stdout: stdout.join().unwrap(), stderr }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}", self.line, self.stderr);
        self
    }

    /// Asserts a failure that says each of `words` exactly once.
    #[track_caller]
    pub fn fails_with(self, words: &[&str]) -> Self {
        assert!(
            self.code.is_some_and(|code| code != 0),
            "{} ended with {:?}\n{}",
            self.line,
            self.code,
            self.stderr
        );
        self.says(words)
    }

    /// Asserts that standard error has each of `words` exactly once.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        for word in words {
            assert_eq!(
                self.stderr.matches(word).count(),
                1,
                "{} should say '{word}' once:\n{}",
                self.line,
                self.stderr
            );
        }
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }
}
