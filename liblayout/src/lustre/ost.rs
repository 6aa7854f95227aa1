//! OSTs and their servers, as Lustre spells them.

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// An object storage target, by index. The indices of a file system need not be contiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ost(pub u32);

impl Ost {
    /// Reads the spelling in device names, whose digits are hexadecimal: `OST000a` is OST 10.
    pub(super) fn from_label(label: &str) -> Option<Self> {
        let digits = label.strip_prefix("OST")?;
        // With fewer digits, `OST10` would be taken for OST 16.
        if digits.len() != 4 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        u32::from_str_radix(digits, 16).ok().map(Self)
    }
}

/// Prints `OST 10`: in decimal, like `lfs getstripe`.
impl fmt::Display for Ost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OST {}", self.0)
    }
}

/// The server of an OST, as one client sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Server {
    /// The client's own host.
    ThisHost,
    /// The address part of the server's NID. On some fabrics it is not an IP address.
    Address(String),
    /// The client names no server.
    Unknown,
}

impl Server {
    /// Reads a NID such as `192.0.2.1@o2ib3`.
    pub(super) fn from_nid(nid: &str) -> Self {
        match nid.trim().split_once('@') {
            None | Some(("", _)) => Self::Unknown,
            Some((_, "lo")) => Self::ThisHost,
            Some((address, _)) => Self::Address(canonical(address)),
        }
    }
}

/// One spelling for each address, since IPv6 has many.
pub(super) fn canonical(address: &str) -> String {
    address.parse::<IpAddr>().map_or_else(|_| address.to_owned(), |ip| ip.to_canonical().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_four_hexadecimal_digits() {
        assert_eq!(Ost::from_label("OST000a"), Some(Ost(10)));
        assert_eq!(Ost::from_label("OST0010"), Some(Ost(16)));
        for label in ["OST10", "OST+00a", "MDT0000", "OST000g"] {
            assert_eq!(Ost::from_label(label), None, "{label}");
        }
    }

    #[test]
    fn a_nid_is_split_at_its_network() {
        let address = |text: &str| Server::Address(text.into());
        assert_eq!(Server::from_nid("192.0.2.1@o2ib3\n"), address("192.0.2.1"));
        assert_eq!(Server::from_nid("2001:DB8:0:0::1@tcp\n"), address("2001:db8::1"));
        assert_eq!(Server::from_nid("27@gni\n"), address("27"));
        assert_eq!(Server::from_nid("0@lo\n"), Server::ThisHost);
        assert_eq!(Server::from_nid("<none>\n"), Server::Unknown);
    }
}
