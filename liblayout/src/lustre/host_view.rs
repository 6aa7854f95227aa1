//! What one host can say about who serves the OSTs.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Mount, Ost, Server};
use crate::Rank;

/// One host's report. Those of all hosts together make an [`OstMap`](super::OstMap).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostView {
    /// The name that the job knows the host by.
    pub name: String,
    /// The addresses of its network interfaces.
    pub addresses: Vec<String>,
    /// The server of each OST, as seen from it.
    pub osts: Vec<(Ost, Server)>,
}

impl HostView {
    /// The view from this host, which the job calls `name`.
    ///
    /// LNet shows a host's own NIDs to root alone. On TCP and InfiniBand they are interface
    /// addresses, so those stand in for them.
    pub fn here(name: &str, mount: &Mount) -> Result<Self> {
        let interfaces =
            if_addrs::get_if_addrs().with_context(|| format!("{name}: cannot list its network addresses"))?;
        let addresses = interfaces.iter().filter(|it| !it.is_loopback()).map(|it| it.ip().to_string());
        Ok(Self { name: name.to_owned(), addresses: addresses.collect(), osts: mount.osts()? })
    }

    /// The view as `rank` should send it.
    ///
    /// All hosts know much the same of each other's OSTs, and whole views would add up to hosts times OSTs. So
    /// only the first few ranks send theirs whole, and the others name just the OSTs that they serve.
    #[must_use]
    pub fn sent_by(mut self, Rank(rank): Rank) -> Self {
        const WHOLE_VIEWS: usize = 64;
        self.osts.retain(|(_, server)| rank < WHOLE_VIEWS || *server == Server::ThisHost);
        self
    }
}
