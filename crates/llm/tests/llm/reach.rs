//! The address rule as a function, and the connector against listeners of our own.

use domain::{Api, Pause};
use llm::{Reach, probe};

use super::*;

fn public(allowed: &[&str]) -> Reach {
    Reach::Public(allowed.iter().map(|host| host.to_string().try_into().unwrap()).collect())
}

fn admits(reach: &Reach, url: &str, address: &str) -> bool {
    reach.admits(&url.parse().unwrap(), address.parse().unwrap())
}

#[test]
fn only_public_addresses_are_admitted() {
    let special = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.9 \
        168.63.129.16 169.254.0.1 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 \
        192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 255.255.255.255 \
        :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 \
        2001::1 2001:db8::1 2002:7f00:1:: 3fff::1 5f00::1 fc00::1 fd00::1 fe80::1 fec0::1 ff02::1";
    let open = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 \
        172.32.0.0 192.169.0.0 223.255.255.255 64:ff9b::11.0.0.1 2001:200::1 2600::1 2a00::1";
    for (addresses, admitted) in [(special, false), (open, true)] {
        for address in addresses.split(' ') {
            assert_eq!(admits(&public(&[]), "http://a.test", address), admitted, "{address}");
            assert!(admits(&Anywhere, "http://a.test", address));
        }
    }
}

#[test]
fn an_allowed_host_opens_that_name_and_port_alone() {
    let reach = public(&[" GPU.test:8000", "any.test", "[fd00::1]", "tls.test:443"]);
    for url in
        ["http://gpu.test:8000", "http://ANY.test:9", "http://[fd00::1]:1", "https://tls.test"]
    {
        assert!(admits(&reach, url, "10.0.0.1"), "{url}");
    }
    for url in ["http://gpu.test", "http://x.any.test", "http://any.test.x", "http://tls.test"] {
        assert!(!admits(&reach, url, "10.0.0.1"), "{url}");
    }
    for wrong in ["", "http://gpu.test", "*.test", "gpu.test:99999", "gpu.test/v1", "10.0.0.0/8"] {
        assert!(llm::AllowedHost::try_from(wrong.to_string()).is_err(), "{wrong}");
    }
}

#[tokio::test]
async fn loopback_is_refused_by_any_spelling_before_a_connection_is_made() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let endpoint = Endpoint { url: format!("http://{host}:{port}"), ..Endpoint::default() };
        let pause = probe(endpoint, None, &public(&[]), &mut vec![]).await.unwrap_err();
        assert!(matches!(&pause, Pause::Refusal(why) if why.contains("not a public")), "{pause}");
    }
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn an_allowed_host_is_reached_but_its_redirect_is_not_followed() {
    let (model, other) = (replying([Reply::text("Hi.")]).await, replying([Reply::text("")]).await);
    for host in ["127.0.0.1", "localhost"] {
        let url = model.url().replace("127.0.0.1", host);
        let (endpoint, reach) = (Endpoint { url, ..model.endpoint(Api::Chat) }, public(&[host]));
        model.recover();
        probe(endpoint.clone(), None, &reach, &mut vec![]).await.unwrap();
        other.script_probes();
        model.fail(Reply::status(307, "").header("location", &(other.url() + "/chat/completions")));
        assert!(
            probe(endpoint, None, &reach, &mut vec![])
                .await
                .unwrap_err()
                .to_string()
                .contains("redirects")
        );
    }
    assert!(other.requests().is_empty());
}
