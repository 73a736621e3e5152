//! Decisions only: nothing here opens a port, starts a program or dials an address.

use std::collections::BTreeMap;
use std::path::Path;

use boardhand_config::{Allow, Authority, Local};

use crate::assert_has;

fn agent(local: Local, hosts: &[&str]) -> Authority {
    let hosts = hosts.iter().map(|&host| host.into()).collect();
    Authority::Agent(Allow { local, hosts, ..Allow::default() })
}

#[test]
fn addresses() {
    let plain = agent(Local::Nothing, &[]);
    let local = agent(Local::Everything, &[]);
    let wide = agent(Local::Nothing, &["0.0.0.0/0", "::/0"]);
    let named = agent(Local::Programs(vec!["sh".into()]), &["Lab.invalid"]);
    for (addresses, verdicts) in [
        ("10.0.0.1 172.16.0.1 192.168.1.1 169.254.3.4 fd12::1 fe80::1 ::ffff:10.0.0.1", [true; 4]),
        ("127.0.0.1 127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1", [false, true, false, false]),
        ("169.254.169.254 ::ffff:169.254.169.254 fd00:ec2::254 100.100.100.200", [false; 4]),
        ("192.0.2.1 172.32.0.1 2001:db8::1", [false, false, true, true]),
    ] {
        for address in addresses.split(' ').map(|address| address.parse().unwrap()) {
            let verdict = |who: &Authority| who.network().address("lab.invalid", address, false).is_ok();
            assert_eq!([&plain, &local, &wide, &named].map(verdict), verdicts, "{address}");
            assert!(verdict(&Authority::Person) && plain.network().address("", address, true).is_ok());
        }
    }
    let hint = |address: &str| plain.network().address("", address.parse().unwrap(), false).unwrap_err().hint;
    assert_has(&hint("::1"), "allow.local");
    assert_has(&hint("192.0.2.1"), "allow.hosts");
}

#[test]
fn a_coordinator_vouches_for_exporters_but_not_for_what_only_this_machine_reaches() {
    let agent = agent(Local::Nothing, &[]);
    for (exporter, coordinator, is_allowed) in [
        ("192.0.2.1", "10.0.0.1", true),
        ("127.0.0.1", "::1", true),
        ("127.0.0.1", "10.0.0.1", false),
        ("::ffff:0.0.0.0", "10.0.0.1", false),
        ("169.254.169.254", "127.0.0.1", false),
    ] {
        let verdict = agent.network().exporter("rack.invalid", exporter.parse().unwrap(), coordinator.parse().unwrap());
        assert_eq!(verdict.is_ok(), is_allowed, "{exporter} from {coordinator}");
    }
}

#[test]
fn own_keys_go_to_configured_and_listed_hosts() {
    let agent = agent(Local::Everything, &["lab.invalid", "192.0.2.0/24"]);
    for (host, offered) in [("LAB.invalid", true), ("192.0.2.9", true), ("10.0.0.1", false), ("localhost", false)] {
        assert_eq!(agent.network().own_keys(host, false), offered, "{host}");
        assert!(agent.network().own_keys(host, true) && Authority::Person.network().own_keys(host, false));
    }
}

#[test]
fn ports() {
    let (plain, local) = (agent(Local::Nothing, &[]), agent(Local::Everything, &[]));
    for (devices, verdicts) in [
        ("/dev/console /dev/tty /dev/tty0 /dev/tty63 /dev/vcsa1 /dev/ptmx", [false; 3]),
        ("/dev/pts/99999 /dev/ttys999", [false, true, true]),
        ("/dev/ttyUSB99 /dev/tty.usbserial-1 COM3", [true; 3]),
    ] {
        for device in devices.split(' ').map(Path::new) {
            let asked =
                [plain.host().port(device, false), plain.host().port(device, true), local.host().port(device, false)];
            assert_eq!(asked.map(|verdict| verdict.is_ok()), verdicts, "{device:?}");
            assert!(Authority::Person.host().port(device, false).is_ok());
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_is_known_under_any_name() {
    use rustix::pty::{OpenptFlags, openpt, ptsname};

    let project = crate::Project::new();
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    let pty = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    for (name, device, configured) in [("a", &*pty, false), ("b", "/dev/ptmx", true)] {
        std::os::unix::fs::symlink(device, project.path(name)).unwrap();
        assert!(agent(Local::Nothing, &[]).host().port(&project.path(name), configured).is_err());
    }
}

#[test]
fn programs_need_allow_local() {
    let ask = |who: &Authority| who.host().program("sh", &BTreeMap::new(), Path::new("."));
    let mut allow = Allow::default();
    allow.extend_from_flag("buses").unwrap();
    assert!(allow.extend_from_flag("all").is_err());
    assert_has(&ask(&Authority::Agent(allow.clone())).unwrap_err().hint, "allow.local");
    allow.extend_from_flag("local").unwrap();
    assert!(ask(&Authority::Agent(allow)).is_ok());
}

#[cfg(unix)]
#[test]
fn a_list_of_programs_cannot_be_subverted() {
    let project = crate::Project::new();
    project.write("sh", "");
    let agent = agent(Local::Programs(vec!["sh".into(), "no-such-program".into()]), &[]);
    let ask = |program: &str, (name, value): (&str, &str)| {
        agent.host().program(program, &[(name.into(), value.into())].into(), &project.path(""))
    };
    let term = ("TERM", "vt100");
    let sh = ask("sh", term).unwrap();
    assert!(sh.is_absolute() && !sh.starts_with(project.path("")));
    assert_eq!(ask(sh.to_str().unwrap(), term), Ok(sh));
    for program in ["./sh", project.path("sh").to_str().unwrap(), "ls", "no-such-program", ""] {
        assert!(ask(program, term).is_err(), "{program}");
    }
    for name in ["PATH", "LD_PRELOAD", "BASH_ENV", "PAGER", "HOME", "TERM=x"] {
        assert!(ask("sh", (name, "x")).is_err(), "{name}");
    }
    assert!(ask("sh", ("LANG", "../x")).is_err());
}
