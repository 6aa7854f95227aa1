//! The file that `--report` names.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, absolute};

use anyhow::{Context as _, Result, ensure};
use rustix::fs::{Access, access};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Enough of a report to tell it from other files.
#[derive(Deserialize)]
struct Earlier {
    #[serde(rename = "phases")]
    _phases: IgnoredAny,
}

/// Refuses, before the work and not after it, a report that could not be written or would destroy something.
pub fn check(path: &Path, output: Option<&Path>) -> Result<()> {
    let name = format!("--report {}", path.display());
    let (folder, file) = (absolute(path)?.with_file_name(""), path.file_name().unwrap_or_default());
    let written = if path.exists() { path } else { &folder };
    access(written, Access::WRITE_OK).map_err(std::io::Error::from).context(name.clone())?;
    if let Some(output) = output {
        let real = |folder: &Path, file| folder.canonicalize().map(|folder| folder.join(file)).ok();
        let output = real(&absolute(output)?.with_file_name(""), output.file_name().unwrap_or_default());
        let is_in_output =
            real(&folder, file).zip(output).is_some_and(|(path, output)| path.starts_with(output));
        ensure!(!is_in_output, "{name}: is or lies in OUT. Choose another name");
    }

    // /dev/stdout may lead to a log, and is meant all the same.
    let is_standard_stream = folder == Path::new("/dev");
    let has_content = |found: fs::Metadata| found.is_dir() || (found.is_file() && found.len() > 0);
    if !is_standard_stream && path.metadata().is_ok_and(has_content) {
        let earlier =
            serde_json::from_reader::<_, Earlier>(BufReader::new(File::open(path).context(name.clone())?));
        ensure!(earlier.is_ok(), "{name}: exists and is not a report, so it is not replaced");
    }
    Ok(())
}
