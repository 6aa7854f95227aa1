//! A job reads one version of every input, and every stored format version.

mod changes;
mod environment;
mod format_version_1;
mod fragments;

use crate::support::Sandbox;

/// Creates the executable shell script `name` in the sandbox.
fn write_script(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write(name, format!("#!/bin/sh\n{body}\n"));
    sandbox.run(0, &format!("chmod +x {name}")).succeeds();
}

/// Overwrites four bytes of the file `name` at `offset`.
fn overwrite_bytes(sandbox: &Sandbox, name: &str, offset: usize, bytes: [u8; 4]) {
    let mut content = sandbox.bytes(name);
    content[offset..][..4].copy_from_slice(&bytes);
    sandbox.write(name, content);
}
