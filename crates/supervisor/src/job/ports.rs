//! A range of ports for each job, so that the servers of jobs in flight need not collide.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// How many a job gets.
pub(super) const COUNT: u16 = 20;
/// The ranges lie below those from which systems pick at random. Each has one more port, for its claim.
const FIRST: u16 = 20_000;
const RANGES: u16 = 500;

/// Ports that were free, and that no other job on this machine is offered while this lives.
pub(super) struct Ports {
    pub first: u16,
    _claim: UdpSocket,
}

impl Ports {
    /// `None` if no range is free, or there is no loopback.
    pub fn claim() -> Option<Self> {
        // Starting elsewhere each time spares a range whose last server has only just gone.
        let start = (std::process::id() % u32::from(RANGES)) as u16;
        (start..RANGES).chain(0..start).find_map(|range| {
            let first = FIRST + range * (COUNT + 1);
            let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, first + COUNT)).ok()?;
            let is_free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
            (first..first + COUNT).all(is_free).then_some(Self { first, _claim })
        })
    }
}
