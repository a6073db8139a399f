//! Which addresses an endpoint may have. A stranger's must not lead into the operator's network.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use ipnet::IpNet;
use reqwest::{
    ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// From IANA's special-purpose registries, with multicast and Azure's host agent.
const SPECIAL: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 \
    169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 \
    198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
    ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// For the operator's own runs. The usual proxy variables apply.
    Anywhere,
    /// Public addresses, and these hosts wherever they are.
    Public(Vec<AllowedHost>),
}

/// `host`, or `host:port` for that port alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct AllowedHost {
    host: String,
    port: Option<u16>,
}

/// It names no address, or a stranger could map the operator's network with it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("its address is not a public one, and the operator has not allowed this host")]
pub struct OutOfReach;

impl Reach {
    /// Whether `url` may be served from `address`.
    pub fn admits(&self, url: &Url, address: IpAddr) -> bool {
        let names = |allowed: &AllowedHost| {
            url.host_str() == Some(&allowed.host)
                && allowed.port.is_none_or(|port| url.port_or_known_default() == Some(port))
        };
        match self {
            Self::Anywhere => true,
            Self::Public(allowed) => is_public(address) || allowed.iter().any(names),
        }
    }

    /// Holds a client that only calls `url`, and follows no redirect, to the rule.
    pub(crate) fn confine(
        &self,
        client: ClientBuilder,
        url: Url,
    ) -> Result<ClientBuilder, OutOfReach> {
        // Neither a literal nor a proxied request meets the resolver.
        match (self, url.host()) {
            (Self::Anywhere, _) => Ok(client),
            (_, Some(Host::Ipv4(literal))) if !self.admits(&url, literal.into()) => Err(OutOfReach),
            (_, Some(Host::Ipv6(literal))) if !self.admits(&url, literal.into()) => Err(OutOfReach),
            _ => Ok(client.no_proxy().dns_resolver(Resolver(self.clone(), url))),
        }
    }
}

fn is_public(address: IpAddr) -> bool {
    static NETWORKS: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
        SPECIAL.split(' ').map(|network| network.parse().expect("the list is ours")).collect()
    });
    match address {
        // NAT64, by which a host with only IPv6 reaches the address in the last four bytes.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
        }
        _ => !NETWORKS.iter().any(|network| network.contains(&address)),
    }
}

/// Asked at each connection, which goes to the very addresses that it checked.
struct Resolver(Reach, Url);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (reach, url) = (self.0.clone(), self.1.clone());
        Box::pin(async move {
            let found = Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?);
            match found.iter().all(|address| reach.admits(&url, address.ip())) {
                true => Ok(Box::new(found.into_iter()) as Addrs),
                false => Err(OutOfReach.into()),
            }
        })
    }
}

impl TryFrom<String> for AllowedHost {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let split = text.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = split.map_or((text, None), |(host, port)| (host, Some(port)));
        match Host::parse(host) {
            Ok(host) if !text.contains('*') => Ok(Self { host: host.to_string(), port }),
            _ => Err(format!("{text:?} is not a host such as gpu.lan, gpu.lan:8000 or [fd00::1]")),
        }
    }
}
