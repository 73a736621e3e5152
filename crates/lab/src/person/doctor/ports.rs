//! The boards' links, and the USB serial ports that are no board's.

use std::path::PathBuf;

use boardhand_config::{Authority, Board, Config, LinkKind};
use boardhand_link::{Holder, Inspection, LinkError, Port, PortAccess, SerialEndpoint, SerialSettings, list_ports};

use super::check::{Check, Verdict};

pub(super) fn check(config: &Config) -> Vec<Check> {
    let mut survey = Survey { authority: Authority::Agent(config.allow.clone()), seen: Vec::new() };
    let mut checks = Vec::from_iter(config.boards.iter().flat_map(|board| survey.board(board)));
    // The others are mostly the UARTs that a PC's kernel lists whether or not they are there.
    for port in list_ports().into_iter().filter(|port| port.usb.is_some()) {
        if !survey.seen.contains(&PathBuf::from(&port.path)) {
            let check = survey.port("port", SerialSettings::new(Port::Path(port.path.into())));
            // It may be nothing that boardhand is wanted for.
            checks.push(Check { verdict: check.fix.as_ref().map_or(Verdict::Ok, |_| Verdict::Warning), ..check });
        }
    }
    checks
}

struct Survey {
    authority: Authority,
    seen: Vec<PathBuf>,
}

impl Survey {
    fn board(&mut self, board: &Board) -> Vec<Check> {
        if board.links().next().is_none() && board.debug.is_none() {
            let fix = "Set its `serial.port` to one that `boardhand list` shows, or give it `ssh`, `telnet` or `adb`.";
            return vec![Check::warning(&board.name, "it has no link", fix)];
        }
        let check = |link| {
            let subject = format!("{}/{link}", board.name);
            let serial = board.serial.as_ref().filter(|_| link == LinkKind::Serial).map(|link| &link.settings);
            match serial.filter(|serial| matches!(serial.port, Port::Path(_) | Port::Usb { .. })) {
                Some(settings) => self.port(&subject, settings.clone()),
                None => Check::ok(subject, format!("{} was not dialed", board.place(link).unwrap_or_default())),
            }
        };
        board.links().filter(|link| *link != LinkKind::Adb).map(check).collect()
    }

    fn port(&mut self, subject: &str, settings: SerialSettings) -> Check {
        let inspection = match SerialEndpoint::new(settings).and_then(|endpoint| endpoint.inspect()) {
            Ok(inspection) => inspection,
            Err(error) => return Check::fault(subject, &error, unfound(&error)),
        };
        self.seen.push(inspection.path.clone());
        match self.authority.host().port(&inspection.path, true) {
            Ok(()) => judge(subject, inspection),
            Err(refusal) => Check::fault(subject, refusal.message, refusal.hint),
        }
    }
}

fn unfound(error: &LinkError) -> &'static str {
    match error {
        LinkError::NotFound(_) => "Plug the adapter in, or correct `serial.port`. `boardhand list` shows the ports.",
        LinkError::PermissionDenied(_) => "Give this user access to the folders on the way to it.",
        _ => "Set `serial.port` to the path or the usb:// target of one port, as `boardhand list` shows it.",
    }
}

fn judge(subject: &str, Inspection { path, access, holders }: Inspection) -> Check {
    let path = path.display();
    let (own, others): (Vec<_>, Vec<_>) = holders.iter().partition(|holder| holder.name == "boardhand");
    let names = |holders: &[&Holder]| Vec::from_iter(holders.iter().map(ToString::to_string)).join(", ");
    match access {
        PortAccess::ForGroup(group) => Check::fault(
            subject,
            format!("{path} is for the group {group}, which you are not in"),
            format!("Run `sudo usermod -aG {group} $USER`, and then log out and in again."),
        ),
        PortAccess::AfterLogin(group) => Check::fault(
            subject,
            format!("{path} is for the group {group}, which you have joined since you logged in"),
            "Log out and in again, and restart your client.",
        ),
        PortAccess::Denied => Check::fault(
            subject,
            format!("you may not read and write {path}"),
            r#"Give it to a group that you are in, by a udev rule with GROUP="dialout", MODE="0660"."#,
        ),
        _ if !others.is_empty() => Check::fault(
            subject,
            format!("{path} is in use by {}", names(&others)),
            "Close that program. To watch the port beside the agent, use `boardhand attach`.",
        ),
        _ if !own.is_empty() => Check::ok(subject, format!("{path} is open in {}", names(&own))),
        PortAccess::Granted => Check::ok(subject, format!("{path} exists, and you may use it")),
        PortAccess::Unknown => Check::ok(subject, format!("{path} exists")),
    }
}
