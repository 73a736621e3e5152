//! The question that a console is asked about its SSH server, and what is made of the answer. No I/O.

use std::net::IpAddr;

use boardhand_config::{NetworkPolicy, Refusal};
use boardhand_link::{LinkError, ShownKeys, Sighting};
use ipnet::IpNet;

use crate::links::forbidden;

/// Each may take seconds to try.
const MAX_ADDRESSES: usize = 8;
/// DHCP and a server's first keys may take a board this long from its boot.
const STARTING_SECONDS: f64 = 90.0;

/// Prints the board's addresses, its boot id and uptime, and the host keys of its server on `port`.
///
/// Those of dropbear can be read only by root. So where its client is there, that is asked too: with no terminal it
/// prints the fingerprint, reads our no, and gives up before any login. All but the keys is printed twice, since the line may damage it.
pub(super) fn script(port: u16) -> String {
    let boot_id = Sighting::BOOT_ID;
    format!(
        "PATH=$PATH:/sbin:/usr/sbin;exec 2>/dev/null;\
         a=$( (ip addr||ifconfig||busybox ip addr||busybox ifconfig)|grep inet;echo boot $({boot_id}));\
         echo \"$a\";echo \"$a\";echo up $(cat /proc/uptime);\
         for k in /etc/ssh/*key.pub /var/run/ssh/*key.pub;do cut -d\\  -f2 $k;done;\
         for k in /etc/dropbear/*key /var/lib/dropbear/*key;do dropbearkey -y -f $k|grep ^[se];done;\
         ssh-keyscan -T 3 -p {port} 127.0.0.1;\
         echo n|HOME=/dev/null setsid dbclient -p {port} 127.0.0.1 2>&1|grep fingerprint"
    )
}

/// `own` are this machine's addresses, each with its network's prefix.
pub(super) fn sighting(lines: &[String], policy: NetworkPolicy, own: &[IpNet]) -> Sighting {
    let is_repeated = |line: &&String| lines.iter().filter(|other| other == line).count() > 1;
    let sure = || lines.iter().filter(is_repeated);
    let uptime = lines.iter().find_map(|line| line.strip_prefix("up ")?.split(' ').next()?.parse::<f64>().ok());
    Sighting {
        addresses: choose(sure().filter_map(|line| address_in(line)), policy, own),
        keys: ShownKeys::find(&lines.join("\n")),
        boot_id: sure().find_map(|line| line.strip_prefix("boot ")).map(|id| id.trim().into()),
        is_starting: uptime.is_some_and(|seconds| seconds < STARTING_SECONDS),
    }
}

/// The interface's own address in a line of `ip addr` or of any `ifconfig`.
fn address_in(line: &str) -> Option<IpAddr> {
    let rest = line.trim_start().strip_prefix("inet")?.trim_start_matches('6').trim_start();
    let rest = rest.strip_prefix("addr:").unwrap_or(rest).trim_start();
    rest.split(['/', '%', ' ', '\t']).next()?.parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// Those of the `shown` addresses that may be dialed, the likeliest first.
fn choose(shown: impl Iterator<Item = IpAddr>, policy: NetworkPolicy, own: &[IpNet]) -> Result<Vec<IpAddr>, LinkError> {
    // Every board has these, whether or not it is on a network.
    let is_usual =
        |address: &IpAddr| address.is_loopback() || matches!(address, IpAddr::V6(it) if it.is_unicast_link_local());
    let is_own = |address| own.iter().any(|own| own.addr() == address);
    let (mut allowed, mut refusal) = (Vec::new(), None);
    for address in shown.filter(|address| !is_usual(address)) {
        match policy.printed(address, is_own(address)) {
            Ok(()) if allowed.contains(&address) => {}
            Ok(()) => allowed.push(address),
            Err(why) => refusal = refusal.or(Some(why)),
        }
    }
    allowed.sort_by_key(|&it| (is_own(it), !own.iter().any(|own| own.contains(&it)), it.is_ipv6()));
    allowed.truncate(MAX_ADDRESSES);
    match refusal {
        _ if !allowed.is_empty() => Ok(allowed),
        Some(Refusal { message, hint }) => {
            let message = format!("the console has shown no address that may be dialed: {message}");
            Err(LinkError::Forbidden(forbidden(Refusal { message, hint })))
        }
        None => {
            Err(LinkError::Unreachable("the board has no address: `ip` and `ifconfig` show none on its console".into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use boardhand_config::{Allow, Authority, Local};

    use super::*;

    fn agent(local: Local, hosts: &[&str]) -> Authority {
        Authority::Agent(Allow { local, hosts: hosts.iter().map(|&host| host.into()).collect(), ..Allow::default() })
    }

    /// What is dialed if the board prints `text` and this machine is 192.168.7.1 and 172.17.0.1.
    fn dialed(text: &str, authority: &Authority) -> Result<String, String> {
        let lines = Vec::from_iter(text.lines().chain(text.lines()).map(String::from));
        let own = ["192.168.7.1/24", "172.17.0.1/16"].map(|text| text.parse().unwrap());
        let addresses = sighting(&lines, authority.network(), &own).addresses.map_err(|error| error.to_string())?;
        Ok(Vec::from_iter(addresses.iter().map(IpAddr::to_string)).join(" "))
    }

    fn usual() -> Authority {
        agent(Local::default(), &[])
    }

    #[test]
    fn each_programs_form_is_read_and_only_the_interfaces_own_address() {
        for line in [
            "    inet 10.1.2.3/24 brd 10.1.2.255 scope global dynamic eth0",
            "    inet 10.1.2.3 peer 10.9.9.9/32 scope global ppp0",
            "          inet addr:10.1.2.3  Bcast:10.1.2.255  Mask:255.255.255.0",
            "        inet 10.1.2.3  netmask 255.255.255.0  broadcast 10.1.2.255",
            "    inet6 ::ffff:10.1.2.3/96 scope global",
        ] {
            assert_eq!(dialed(line, &usual()).as_deref(), Ok("10.1.2.3"), "{line}");
        }
        for line in
            ["inet6 fd00::5/64 scope global", "inet6 addr: fd00::5/64 Scope:Global", "inet6 fd00::5  prefixlen 64"]
        {
            assert_eq!(dialed(line, &usual()).as_deref(), Ok("fd00::5"), "{line}");
        }
    }

    #[test]
    fn an_address_on_one_of_our_networks_is_tried_first_and_few_are_tried() {
        let board = "inet 127.0.0.1/8\ninet6 fd00::5/64\ninet 10.1.2.3/8\ninet 172.17.0.1/16\ninet 192.168.7.2/24";
        assert_eq!(dialed(board, &usual()).as_deref(), Ok("192.168.7.2 10.1.2.3 fd00::5"));
        let many = String::from_iter((1..200).map(|host| format!("inet 10.0.0.{host}/8\n")));
        assert_eq!(dialed(&many, &usual()).unwrap().split(' ').count(), MAX_ADDRESSES);
    }

    #[test]
    fn a_board_cannot_send_anyone_to_loopback_or_a_metadata_service() {
        let forbidden = "127.0.0.1 127.8.8.8 ::1 ::ffff:127.0.0.1 0.0.0.0 :: 0.1.2.3 169.254.169.254 ::ffff:169.254.169.254 \
                         fd00:ec2::254 100.100.100.200 224.0.0.1 255.255.255.255 fe80::1 localhost 0x7f.1 2130706433";
        for authority in [usual(), agent(Local::Everything, &["0.0.0.0/0", "::/0"]), Authority::Person] {
            for address in forbidden.split(' ') {
                assert!(dialed(&format!("inet {address}/32"), &authority).is_err(), "{address}");
            }
        }
    }

    #[test]
    fn a_public_address_and_our_own_need_the_users_word() {
        for (address, why) in [("203.0.113.9", "not on a private network"), ("192.168.7.1", "this machine's own")] {
            let line = format!("inet {address}/24");
            assert!(dialed(&line, &usual()).unwrap_err().contains(why));
            assert_eq!(dialed(&line, &agent(Local::default(), &[address])).as_deref(), Ok(address));
        }
    }

    #[test]
    fn a_damaged_line_is_no_address() {
        let lines = ["inet 10.1.2.3/24", "inet 10.1.2.7/24"].map(String::from);
        assert!(sighting(&lines, usual().network(), &[]).addresses.is_err());
    }
}
