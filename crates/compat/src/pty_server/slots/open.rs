//! Opening the session of a slot.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use boardhand_api::{Error, Output, Reply};
use boardhand_config::Target;
use boardhand_console::{Cursor, Excerpt};
use boardhand_lab::{Context, limits, links, ops::open::Open, sessions};
use boardhand_link::{Address, Behind, Port, SerialSettings, Socket, port_number};

use super::{
    prompt::await_prompt,
    request::{Input, Mode, Program, SlotResult, SlotTarget},
    slot::{Slot, SlotKey, Slots},
    write::write,
};
use crate::config::Lists;

/// `ended` is what the slot held before.
pub async fn open(
    cx: &mut Context<'_>,
    key: SlotKey,
    target: SlotTarget,
    mode: Mode,
    ended: Option<Arc<Slot>>,
) -> Result<Reply<SlotResult>, Error> {
    cx.check_config()?;
    let (target, request) = resolve(cx, target, mode)?;
    let entry = sessions::start(cx, links::origin(cx, target, &request)).await?;
    let slot = Arc::new(Slot::new(cx.select(entry), mode));
    cx.extension::<Slots>().insert(key, slot.clone());
    let left_over = match ended {
        Some(ended) => close_ended(cx, &ended).await,
        None => None,
    };
    let reply = match mode {
        Mode::Prompted { greeting: Some(""), .. } => await_prompt(cx, &slot, 0, "").await,
        Mode::Prompted { greeting: Some(ending), .. } => {
            write(cx, &slot, Input::Text { text: String::new(), ending: ending.into() }, true).await?
        }
        _ => Reply::done(Output::of(slot.session().endpoint().describe(), &cx.secrets()).into()),
    };
    Ok(reply.with_notes(left_over))
}

/// Closes a session that has ended, and returns a note with the end of its unread output.
async fn close_ended(cx: &Context<'_>, ended: &Slot) -> Option<String> {
    let (mut reply, unread) = (Reply::<Output>::default(), ended.entry.unread(cx.caller)..Cursor::MAX);
    cx.reporter(&ended.entry).show_history(unread, Excerpt::tail(limits::REPLY_CHARS), &mut reply);
    cx.registry().close(vec![ended.entry.clone()]).await;
    let output = reply.result.text.filter(|output| !output.trim().is_empty() && !ended.is_listener())?;
    Some(format!("The end of what the previous session printed, and was not read:\n{output}"))
}

fn resolve(cx: &Context<'_>, target: SlotTarget, mode: Mode) -> Result<(Target, Open), Error> {
    let target = match target {
        SlotTarget::Program(program) => return resolve_program(cx, program, mode),
        SlotTarget::Tcp { host, port, is_telnet } => {
            let address = Address { host: host.trim().trim_matches(['[', ']']).into(), port: port_number(&port)? };
            match is_telnet {
                true => Target::Socket { socket: Socket::Telnet(address), behind: Behind::Terminal },
                false => Target::Socket { socket: Socket::Tcp(address), behind: Behind::Pipe },
            }
        }
        SlotTarget::Unix(path) => {
            Target::Socket { socket: Socket::Unix(cx.work_dir().join(path)), behind: Behind::Pipe }
        }
        SlotTarget::Serial(settings) => {
            Target::Serial(SerialSettings { port: resolve_port(cx, settings.port), ..settings })
        }
        SlotTarget::Listener { host, port } => {
            Target::Listen { address: (own_address(&host)?, port_number(&port)?).into(), behind: Behind::Pipe }
        }
    };
    Ok((target, Open::default()))
}

fn resolve_program(cx: &Context<'_>, program: Program, mode: Mode) -> Result<(Target, Open), Error> {
    let Program { names, own_arguments, arguments, env, cwd, has_terminal } = program;
    let (authority, work_dir) = (cx.authority(), cx.work_dir());
    let mut found = names.iter().map(|name| authority.host().program(name, &env, &work_dir).map(|path| (name, path)));
    let first = found.next().ok_or_else(|| Error::invalid("no program was named"))?;
    let (name, path) = first.or_else(|refusal| found.find_map(Result::ok).ok_or(refusal))?;
    let line = format!("{name} {}", arguments.join(" "));
    limits::check("the command's length in bytes", line.len() as u64, limits::COMMAND_BYTES as u64)?;
    if let Some(lists) = Lists::binding(&authority) {
        [&line, &arguments.join("\n")].iter().try_for_each(|text| lists.check_patterns(text.as_bytes()))?;
        if matches!(mode, Mode::Prompted { .. }) {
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

/// The port that a caller's name for a device stands for.
fn resolve_port(cx: &Context<'_>, port: Port) -> Port {
    let device = port.to_string();
    match Target::parse(&device, &cx.config) {
        Ok(Target::Serial(settings)) if !device.starts_with('.') => settings.port,
        _ => Port::Path(cx.work_dir().join(device)),
    }
}

/// No other name is resolved, so that the policy checks the same address that is bound.
fn own_address(host: &str) -> Result<IpAddr, Error> {
    match host.trim().trim_matches(['[', ']']) {
        "" | "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        host => host.parse().map_err(|_| Error::invalid("`host` must be localhost, or an address of this machine")),
    }
}
