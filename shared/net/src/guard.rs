//! Which addresses may be connected to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, d: u8, prefix: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix))
}

const fn v6(a: u16, b: u16, prefix: u8) -> IpNet {
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix))
}

/// This machine and the networks that a developer's machine sits on.
const LOCAL: [IpNet; 8] = [
    // Connecting to the unspecified address reaches this machine, and `OLLAMA_HOST` often holds it.
    v4(0, 0, 0, 0, 32),
    v4(10, 0, 0, 0, 8),
    v4(100, 64, 0, 0, 10),
    v4(127, 0, 0, 0, 8),
    v4(172, 16, 0, 0, 12),
    v4(192, 168, 0, 0, 16),
    v6(0, 0, 127),
    v6(0xfc00, 0, 7),
];

/// The rest of IANA's special-purpose ranges, and the cloud metadata services inside local ones.
const RESERVED: [IpNet; 15] = [
    v4(0, 0, 0, 0, 8),
    v4(100, 100, 100, 200, 32),
    v4(169, 254, 0, 0, 16),
    v4(192, 0, 0, 0, 24),
    v4(192, 0, 2, 0, 24),
    v4(192, 88, 99, 0, 24),
    v4(198, 18, 0, 0, 15),
    v4(198, 51, 100, 0, 24),
    v4(203, 0, 113, 0, 24),
    v4(224, 0, 0, 0, 3),
    v6(0x2001, 0, 23),
    v6(0x2001, 0xdb8, 32),
    v6(0x2002, 0, 16),
    v6(0x3fff, 0, 20),
    v6(0xfd00, 0xec2, 32),
];

const GLOBAL_UNICAST: IpNet = v6(0x2000, 0, 3);
const NAT64: IpNet = v6(0x64, 0xff9b, 96);

/// Allows public addresses, and the ranges that the operator names.
#[derive(Debug, Clone, Default)]
pub struct Guard {
    ranges: Arc<[IpNet]>,
    local: bool,
}

impl Guard {
    pub fn new(ranges: impl IntoIterator<Item = IpNet>) -> Self {
        Self { ranges: ranges.into_iter().collect(), local: false }
    }

    /// Also allows loopback and private networks, but still no link-local or metadata address.
    pub fn allowing_local(&self) -> Self {
        Self { ranges: self.ranges.clone(), local: true }
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        let address = reached_by(address);
        let within = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        if within(&self.ranges) {
            true
        } else if within(&RESERVED) && !address.is_unspecified() {
            false
        } else if within(&LOCAL) {
            self.local
        } else {
            address.is_ipv4() || GLOBAL_UNICAST.contains(&address)
        }
    }
}

/// An IPv6 address that only wraps an IPv4 one is judged as that.
fn reached_by(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(wrapper) if NAT64.contains(&address) => {
            Ipv4Addr::from_bits(wrapper.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUBLIC: &str = "8.8.8.8 172.32.0.1 100.128.0.1 223.255.255.255 2606:4700::1 ::ffff:8.8.8.8 \
                          64:ff9b::808:808";
    const LOCAL: &str = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.31.255.255 192.168.0.1 100.64.0.1 ::1 :: \
                         fd12::1 ::ffff:127.0.0.1 64:ff9b::a00:1";
    const NEVER: &str = "169.254.169.254 169.254.170.2 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe \
                         fd00:ec2::254 100.100.100.200 0.1.2.3 192.0.0.8 198.19.0.1 203.0.113.9 224.0.0.1 \
                         255.255.255.255 fe80::1 ff02::1 ::7f00:1 2002:7f00:1:: 2001::1 2001:db8::1 64:ff9b:1::1";

    fn assert_all(guard: &Guard, addresses: &str, allowed: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(guard.allows(address.parse().unwrap()), allowed, "{address}");
        }
    }

    #[test]
    fn only_public_addresses_are_allowed_by_default() {
        assert_all(&Guard::default(), PUBLIC, true);
        assert_all(&Guard::default(), LOCAL, false);
        assert_all(&Guard::default(), NEVER, false);
    }

    #[test]
    fn allowing_local_addresses_allows_no_metadata_service() {
        let guard = Guard::default().allowing_local();
        assert_all(&guard, PUBLIC, true);
        assert_all(&guard, LOCAL, true);
        assert_all(&guard, NEVER, false);
    }

    #[test]
    fn an_operators_range_allows_just_that_range() {
        let guard = Guard::new(["10.1.0.0/16".parse().unwrap()]);
        assert_all(&guard, "10.1.2.3 ::ffff:10.1.2.3", true);
        assert_all(&guard, "10.2.0.1 127.0.0.1", false);
    }
}
