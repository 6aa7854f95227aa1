//! The choice of an OST for a new file, with a simulated metadata server.

use std::collections::BTreeMap;
use std::fs;

use rustix::io::Errno;

use crate::Host;
use crate::lustre::{CreateError, HostView, MapFile, Ost, OstAllocator, OstMap, Pool, Server};

/// Server `a` has OSTs 0 and 1, `b` has 2 and 3, and `c` has 4 and 5.
fn create_allocator(pool_osts: Option<&[u32]>, lost_hosts: &[&str]) -> OstAllocator {
    let views = [("a", 0), ("b", 2), ("c", 4)].map(|(name, first_index)| HostView {
        name: name.into(),
        addresses: Vec::new(),
        osts: [first_index, first_index + 1].map(|index| (Ost(index), Server::ThisHost)).into(),
    });
    let mut map = OstMap::build(&views, &MapFile::default());
    map.pool =
        pool_osts.map(|osts| Pool { name: "fast".into(), osts: osts.iter().copied().map(Ost).collect() });
    OstAllocator::new(&map, &Vec::from_iter(lost_hosts.iter().copied().map(Host::from)))
}

/// The OST of a file whose preferred server is `a`.
fn allocate_ost(
    allocator: &OstAllocator,
    replica_servers: &[Host],
    file_index: usize,
    full_osts: &[u32],
) -> Result<u32, CreateError> {
    let create_file = |ost: Ost| {
        if full_osts.contains(&ost.0) {
            return Err(CreateError::Unavailable {
                path: "part.su".into(),
                ost,
                source: Errno::NOSPC.into(),
            });
        }
        Ok(ost.0)
    };
    allocator.allocate_file(&"a".into(), replica_servers, file_index, create_file).unwrap().1
}

#[test]
fn files_alternate_between_the_osts_of_the_preferred_server() {
    let allocator = create_allocator(None, &[]);
    assert_eq!([0, 3, 6].map(|index| allocate_ost(&allocator, &[], index, &[]).unwrap()), [0, 1, 0]);
    assert_eq!(allocate_ost(&allocator, &[], 0, &[0]).unwrap(), 1);
}

#[test]
fn files_of_a_full_server_are_spread_over_the_other_servers() {
    let (allocator, mut file_counts) = (create_allocator(None, &[]), BTreeMap::new());
    for file_index in (0..30).step_by(3) {
        let server_index = allocate_ost(&allocator, &[], file_index, &[0, 1]).unwrap() / 2;
        *file_counts.entry(server_index).or_insert(0) += 1;
    }
    assert_eq!(file_counts, [(1, 5), (2, 5)].into());
}

#[test]
fn no_file_leaves_the_pool_or_goes_to_a_lost_server() {
    let allocator = create_allocator(Some(&[1, 2, 5]), &["b"]);
    assert_eq!(Host::list(allocator.list_servers()), "a,c");
    for file_index in 0..12 {
        assert_eq!(allocate_ost(&allocator, &[], file_index, &[]).unwrap(), 1);
        assert_eq!(allocate_ost(&allocator, &[], file_index, &[1]).unwrap(), 5);
        let result = allocate_ost(&allocator, &[], file_index, &[1, 5]);
        assert!(matches!(result, Err(CreateError::Unavailable { .. })), "{result:?}");
    }
    assert_eq!(allocate_ost(&create_allocator(Some(&[4]), &[]), &[], 0, &[]).unwrap(), 4);
}

#[test]
fn a_server_with_a_replica_is_the_last_choice() {
    let allocator = create_allocator(None, &[]);
    for file_index in 0..12 {
        let allocate_server = |replica_server: &str, full_osts: &[u32]| {
            allocate_ost(&allocator, &[replica_server.into()], file_index, full_osts).unwrap() / 2
        };
        assert_eq!(allocate_server("b", &[0, 1]), 2);
        assert_ne!(allocate_server("a", &[]), 0);
        assert_eq!(allocate_server("b", &[0, 1, 4, 5]), 1);
    }
}

#[test]
fn an_error_that_is_independent_of_the_ost_is_not_retried() {
    let (allocator, mut call_count) = (create_allocator(None, &[]), 0);
    let allocation = allocator.allocate_file(&"a".into(), &[], 0, |_| {
        call_count += 1;
        Err::<(), _>(CreateError::Forbidden { path: "part.su".into() })
    });
    assert!(matches!(allocation, Some((_, Err(CreateError::Forbidden { .. })))));
    assert_eq!(call_count, 1);
}

#[test]
fn a_pool_with_unknown_members_gives_no_ost() {
    assert!(create_allocator(Some(&[]), &[]).allocate_file(&"a".into(), &[], 0, Ok).is_none());
}

#[test]
fn pool_members_are_read_from_the_parameter_file() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("fast"), "a-b-OST0001_UUID\na-b-OST000a_UUID\n").unwrap();
    fs::write(directory.path().join("empty"), "").unwrap();
    let read_osts = |name: &str, subdirectory: &str| {
        let pool = Pool::read_members(name.into(), &directory.path().join(subdirectory)).unwrap();
        pool.map(|pool| Vec::from_iter(pool.osts))
    };
    assert_eq!(read_osts("fast", ""), Some(vec![Ost(1), Ost(10)]));
    assert_eq!(read_osts("empty", ""), None);
    assert_eq!(read_osts("undefined", ""), None);
    assert_eq!(read_osts("fast", "hidden"), Some(vec![]));
}
