//! Filling a slot.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use boardhand_config::Target;
use boardhand_console::{Cursor, Excerpt};
use boardhand_link::{self as link, Address, Behind, FlowControl, Port, SerialSettings, Socket, port_number};
use boardhand_session::lock;

use super::{Held, Input, Manner, Opening, Parity, Place, Program, SerialLine};
use crate::{Error, Reply, Status, lab::Visit, limits, request::Open};

impl Visit<'_> {
    /// `ended` is what the slot held before.
    pub(super) async fn open_slot(
        &mut self,
        key: (String, String),
        Opening { place, manner }: Opening,
        ended: Option<Arc<Held>>,
    ) -> Result<Reply, Error> {
        self.check_config()?;
        let (target, open) = self.slot_target(place, &manner)?;
        let entry = self.start(self.origin(target, &open)).await?;
        let (unfinished, has_open_prompts, told) = Default::default();
        let held =
            Arc::new(Held { entry: self.entry.insert(entry).clone(), manner, unfinished, has_open_prompts, told });
        {
            let mut slots = lock(&self.lab.slots.0);
            if slots.len() >= limits::SESSIONS {
                slots.retain(|_, held| !held.entry.has_ended());
            }
            slots.insert(key, held.clone());
        }
        let left_over = match ended {
            Some(ended) => self.retire(&ended).await,
            None => None,
        };
        let mut reply = match &held.manner {
            Manner::Prompted { greeting: Some(ending), .. } if !ending.is_empty() => {
                self.write_slot(&held, Input::Text { text: String::new(), ending: ending.clone() }, true).await?
            }
            Manner::Prompted { greeting: Some(_), .. } => self.expect(&held, 0, "").await,
            _ => Reply { output: Some(held.session().endpoint().describe()), ..Reply::of(Status::Done) },
        };
        reply.notes.extend(left_over);
        Ok(reply)
    }

    /// Closes a session that has ended, and tells what of it was never read.
    async fn retire(&self, ended: &Held) -> Option<String> {
        let (mut reply, unread) = (Reply::default(), ended.entry.unread(self.caller)..Cursor::MAX);
        self.show_history(&ended.entry, unread, Excerpt::tail(limits::REPLY_CHARS), &mut reply);
        self.lab.registry.close(vec![ended.entry.clone()]).await;
        let output = reply.output.filter(|output| !output.trim().is_empty() && !ended.is_listener())?;
        Some(format!("The end of what the previous session printed, and was not read:\n{output}"))
    }

    fn slot_target(&self, place: Place, manner: &Manner) -> Result<(Target, Open), Error> {
        let target = match place {
            Place::Program(program) => return self.slot_program(program, manner),
            Place::Tcp { host, port, is_telnet } => {
                let address = Address { host: host.trim().trim_matches(['[', ']']).into(), port: port_number(&port)? };
                match is_telnet {
                    true => Target::Socket { socket: Socket::Telnet(address), behind: Behind::Terminal },
                    false => Target::Socket { socket: Socket::Tcp(address), behind: Behind::Pipe },
                }
            }
            Place::Unix(path) => {
                Target::Socket { socket: Socket::Unix(self.work_dir().join(path)), behind: Behind::Pipe }
            }
            Place::Serial(line) => Target::Serial(self.slot_serial(line)),
            Place::Listener { host, port } => {
                Target::Listen { address: (own_address(&host)?, port_number(&port)?).into(), behind: Behind::Pipe }
            }
        };
        Ok((target, Open::default()))
    }

    fn slot_program(&self, program: Program, manner: &Manner) -> Result<(Target, Open), Error> {
        let Program { names, own_arguments, arguments, env, cwd, has_terminal } = program;
        let (authority, work_dir) = (self.caller.authority(&self.config), self.work_dir());
        let mut found =
            names.iter().map(|name| authority.host().program(name, &env, &work_dir).map(|path| (name, path)));
        let first = found.next().ok_or_else(|| Error::invalid("no program was named"))?;
        let (name, path) = first.or_else(|refusal| found.find_map(Result::ok).ok_or(refusal))?;
        let line = format!("{name} {}", arguments.join(" "));
        limits::check("the command's length in bytes", line.len() as u64, limits::COMMAND_BYTES as u64)?;
        if let Some(lists) = boardhand_compat::config::Lists::binding(&authority) {
            [&line, &arguments.join("\n")].iter().try_for_each(|text| lists.check_patterns(text.as_bytes()))?;
            if matches!(manner, Manner::Prompted { .. }) {
                arguments.iter().chain(&cwd).try_for_each(|text| lists.check_texts(text))?;
                lists.check_commands(&line)?;
            }
        }
        // A path starts at the working directory, whichever folder the program is to work in.
        let name = if name.contains(['/', '\\']) { path.display().to_string() } else { name.clone() };
        let open = Open {
            command: Some([vec![name], own_arguments, arguments].concat()),
            cwd: Some(work_dir.join(cwd.unwrap_or_default()).display().to_string()),
            env: Some(env),
            ..Open::default()
        };
        Ok((if has_terminal { Target::Pty } else { Target::Pipe }, open))
    }

    fn slot_serial(&self, line: SerialLine) -> SerialSettings {
        let SerialLine { device, baud, data_bits, stop_bits, parity, has_xon_xoff } = line;
        let port = match Target::parse(&device, &self.config) {
            Ok(Target::Serial(settings)) if !device.starts_with('.') => settings.port,
            _ => Port::Path(self.work_dir().join(device)),
        };
        let parity = match parity {
            Parity::None => link::Parity::None,
            Parity::Odd => link::Parity::Odd,
            Parity::Even => link::Parity::Even,
        };
        let flow_control = if has_xon_xoff { FlowControl::Software } else { FlowControl::None };
        SerialSettings { baud, data_bits, stop_bits, parity, flow_control, ..SerialSettings::new(port) }
    }
}

/// No other name is resolved, so that the policy judges the very address that is bound.
fn own_address(host: &str) -> Result<IpAddr, Error> {
    match host.trim().trim_matches(['[', ']']) {
        "" | "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        host => host.parse().map_err(|_| Error::invalid("`host` must be localhost, or an address of this machine")),
    }
}
