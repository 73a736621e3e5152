//! The links over the network and ADB. Nothing here dials or listens.

use std::path::Path;

use boardhand_config::{Allow, Authority, LinkKind, Local, SshUrl, Target, adb_address};
use boardhand_link::{Address, Behind, Port, SerialSettings, Socket};

use crate::{Project, assert_has, load};

fn at(port: u16) -> Address {
    Address { host: "a.invalid".into(), port }
}

#[test]
fn every_target_parses() {
    let config = load("").unwrap();
    let socket = |socket, behind| Target::Socket { socket, behind };
    let listen = |address: &str, behind| Target::Listen { address: address.parse().unwrap(), behind };
    let port = SerialSettings::new(Port::Remote(Socket::Rfc2217(at(2217))));
    let url = |user: Option<&str>, host: &str, port| SshUrl {
        user: user.map(Into::into),
        password: None,
        host: host.into(),
        port,
    };
    let jump = vec![url(Some("me"), "b", Some(2)), url(None, "c", None)];
    for (text, target) in [
        ("telnet://a.invalid", socket(Socket::Telnet(at(23)), Behind::Terminal)),
        ("telnet://a.invalid:7001", socket(Socket::Telnet(at(7001)), Behind::Serial)),
        ("telnet://a.invalid:2323/?behind=terminal", socket(Socket::Telnet(at(2323)), Behind::Terminal)),
        ("tcp://a.invalid:1?behind=pipe", socket(Socket::Tcp(at(1)), Behind::Pipe)),
        ("unix:///tmp/a%20b", socket(Socket::Unix("/tmp/a b".into()), Behind::Serial)),
        ("rfc2217://a.invalid:2217?baud=9600", Target::Serial(SerialSettings { baud: 9600, ..port })),
        ("listen://:0", listen("127.0.0.1:0", Behind::Pipe)),
        ("listen://localhost:4000", listen("127.0.0.1:4000", Behind::Pipe)),
        ("listen://[::1]:4000?behind=serial", listen("[::1]:4000", Behind::Serial)),
        ("adb://", Target::Adb(None)),
        ("adb://a.invalid:5555", Target::Adb(Some("a.invalid:5555".into()))),
        ("ssh://a?jump=me@b:2,ssh://c", Target::Ssh { server: url(None, "a", None), jump }),
        ("pipe", Target::Pipe),
    ] {
        assert_eq!(Target::parse(text, &config), Ok(target));
    }
    assert_eq!([adb_address("a.invalid:5555"), adb_address("emulator-5554")], [Some(at(5555)), None]);
    for (text, cause) in [
        ("tcp://a.invalid", "the port is missing"),
        ("tcp://a.invalid:1?behind=x", "serial, terminal, pipe"),
        ("tcp://a.invalid:1?baud=9600", "unknown parameter"),
        ("unix://", "needs a path"),
        ("listen://a.invalid:1", "an address and a port"),
        ("adb://a%00", "serial"),
        ("adb://-55", "serial"),
        ("ssh://a?jump=", "the host"),
        ("ssh://a?jump=b,b,b,b,b,b,b,b,b", "more than 8"),
    ] {
        assert_has(&Target::parse(text, &config).unwrap_err().to_string(), cause);
    }
}

#[test]
fn a_board_has_its_links_in_order() {
    let config = load(
        "devices:
  cam:
    adb: {serialNo: sn_0123}
    telnet: {host: a.invalid, loginPassword: one}
    ssh: {host: a.invalid, jump: ['me:two@b,c:2', {host: d, password: three}]}
    serial: {port: 'rfc2217://a.invalid:2217', baudRate: 9600}
  any: {adb: {serialNo: sn_none}}
  plain: {adb: {serialNo: 0123}}",
    )
    .unwrap();
    let cam = &config.boards[0];
    let places = [
        "rfc2217://a.invalid:2217 at 9600 baud",
        "a.invalid through d through c port 2 through me@b",
        "a.invalid:23",
        "0123",
    ];
    assert_eq!(Vec::from_iter(cam.links().filter_map(|link| cam.place(link))), places);
    assert_eq!((config.secrets(), &config.warnings), (["one", "three", "two"].map(String::from).to_vec(), &vec![]));
    let others = [1, 2].map(|index| config.boards[index].place(LinkKind::Adb).unwrap());
    assert_eq!(others, ["the only device", "0123"]);

    for (text, cause) in [
        ("devices: {a: {serial: {port: 'listen://127.0.0.1:1'}}}", "serial.port must be"),
        ("devices: {a: {ssh: {host: a, jump: {port: 2}}}}", "jump needs a host"),
        ("allow: {listen: [a.invalid]}", "must be an address"),
    ] {
        assert_has(&load(text).unwrap_err().to_string(), cause);
    }
}

#[test]
fn trust_covers_every_server_and_the_way_to_it() {
    for (before, after) in [
        ("serial: {port: 'tcp://a.invalid:1'}", "serial: {port: 'tcp://a.invalid:2'}"),
        ("serial: {port: 'unix://a'}", "serial: {port: 'unix://b'}"),
        ("telnet: {host: a.invalid}", "telnet: {host: b.invalid}"),
        ("adb: {serialNo: 'a.invalid:1'}", "adb: {serialNo: 'b.invalid:1'}"),
        ("ssh: {host: a.invalid}", "ssh: {host: a.invalid, jump: b.invalid}"),
    ] {
        let project = Project::new();
        let is_trusted = |link| {
            project.write("boardhand.yaml", format!("devices: {{cam: {{{link}}}}}"));
            project.found().current().unwrap().boards[0].trusted
        };
        assert!(!is_trusted(before), "{before}");
        project.found().trust().unwrap();
        assert!(is_trusted(before) && !is_trusted(after), "{after}");
    }
}

#[test]
fn listening_beyond_loopback_needs_the_address_listed() {
    let agent = |listen: &str| {
        Authority::Agent(load(format!("allow: {{local: true, listen: [{listen}]}}")).unwrap().allow.clone())
    };
    let agents = [agent(""), agent("192.0.2.1, '2001:db8::1'"), agent("0.0.0.0/0"), agent("0.0.0.0")];
    for (address, verdicts) in [
        ("127.0.0.1", [true; 4]),
        ("::1", [true; 4]),
        ("192.0.2.1", [false, true, true, false]),
        ("::ffff:192.0.2.1", [false, true, true, false]),
        ("10.0.0.1", [false, false, true, false]),
        ("2001:db8::1", [false, true, false, false]),
        ("0.0.0.0", [false, false, false, true]),
        ("::", [false; 4]),
    ] {
        let address = address.parse().unwrap();
        assert_eq!(agents.each_ref().map(|agent| agent.network().listen(address).is_ok()), verdicts, "{address}");
        assert!(Authority::Person.network().listen(address).is_ok());
    }
    assert_has(&agents[0].network().listen([0; 4].into()).unwrap_err().hint, "allow.listen");
}

#[test]
fn a_unix_socket_is_part_of_this_machine() {
    let may = |local, configured| {
        Authority::Agent(Allow { local, ..Allow::default() }).network().unix_socket(Path::new("s"), configured).is_ok()
    };
    let programs = Local::Programs(vec!["sh".into()]);
    let verdicts =
        [may(Local::Nothing, false), may(programs, false), may(Local::Everything, false), may(Local::Nothing, true)];
    assert_eq!(verdicts, [false, false, true, true]);
}

#[test]
fn a_jump_host_is_no_way_round_the_policy() {
    let agent = Authority::Agent(Allow { hosts: vec!["listed.invalid".into()], ..Allow::default() });
    for (hosts, is_allowed) in [
        ("10.0.0.1 127.0.0.1 localhost listed.invalid", true),
        ("192.0.2.1 169.254.169.254 ::ffff:169.254.169.254 2852039166 other.invalid", false),
    ] {
        for host in hosts.split(' ') {
            assert_eq!(agent.network().behind_jump(host, false).is_ok(), is_allowed, "{host}");
            assert!(
                agent.network().behind_jump(host, true).is_ok()
                    && Authority::Person.network().behind_jump(host, false).is_ok()
            );
        }
    }
}
