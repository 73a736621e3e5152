//! `boardhand attach`: the user's terminal, attached to a session.

mod menu;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod terminal;

use std::{
    io::{self, IsTerminal, Read},
    time::Duration,
};

use boardhand_api::{Code, Error};
use boardhand_lab::{
    ops::control::{Action, Control},
    person,
};
use boardhand_link::OrLog;
use boardhand_session::{Attachment, View, ViewUpdate};
use clap::Args;
use tokio::{io::AsyncWriteExt, sync::mpsc};

use self::menu::{Act, Escape, Menu};
use super::context::{Cli, show};

const HISTORY_BYTES: u64 = 16 * 1024;
/// Windows has no signal for a change of size.
const SIZE_CHECK: Duration = Duration::from_millis(500);
/// Undoes what a full-screen program leaves behind: the other screen, margins, colours, a hidden
/// cursor, application keys, mouse reports and bracketed paste. The first two move the cursor, so it is saved.
const PLAIN_MODES: &str =
    "\x1b7\x1b[?1047l\x1b[r\x1b8\x1b[0m\x1b[?25h\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l";

#[derive(Args)]
pub struct Attach {
    /// A board, a serial port or any other target [default: the default board]
    target: Option<String>,
    /// The key that opens the menu
    #[arg(long, value_name = "KEY", default_value = "ctrl-]")]
    escape: Escape,
}

struct Attached<'a> {
    cli: &'a Cli,
    attachment: Attachment,
    escape: Escape,
    is_taken: bool,
    /// Opening a port asserts both.
    dtr: bool,
    rts: bool,
    adds_returns: bool,
}

pub(super) async fn attach(cli: &Cli, Attach { target, escape }: Attach) -> Result<u8, Error> {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(Error::invalid("attach needs a terminal as its input and output")
            .with_hint("For scripts there is `boardhand run`. Over SSH, use `ssh -t`."));
    }
    cli.warn();
    let (attachment, view) = person::attach::attach(&cli.lab, &cli.caller, target.as_deref(), HISTORY_BYTES).await?;
    let failed = |error| Error::new(Code::Internal, format!("the terminal has failed: {error}"));
    let mode = terminal::RawMode::enter().map_err(|error| failed(error).with_hint(terminal::NO_RAW_MODE_HINT))?;
    let _restore = Restore { _mode: mode };
    let attached = Attached { cli, attachment, escape, is_taken: false, dtr: true, rts: true, adds_returns: false };
    attached.run(view).await.map_err(failed)?;
    Ok(0)
}

struct Restore {
    _mode: terminal::RawMode,
}

impl Drop for Restore {
    fn drop(&mut self) {
        show(format_args!("{PLAIN_MODES}\r\n"));
    }
}

impl Attached<'_> {
    /// Until the person quits, or the session or the terminal ends.
    async fn run(mut self, mut view: View) -> io::Result<()> {
        let (mut keyboard, mut menu, mut screen) = (keyboard(), Menu::new(self.escape), tokio::io::stdout());
        let (mut size, mut size_check) = (None, tokio::time::interval(SIZE_CHECK));
        let mut text =
            notice(&format!("{}. {} ? shows the menu, and {1} q quits.", self.attachment.describe(), self.escape));
        loop {
            screen.write_all(std::mem::take(&mut text).as_bytes()).await?;
            screen.flush().await?;
            tokio::select! {
                // Keys first, so that they get through a flood.
                biased;
                keys = keyboard.recv() => {
                    let Some(keys) = keys else { return Ok(()) };
                    for act in menu.read(&keys) {
                        let Some(answer) = self.act(act).await else { return Ok(()) };
                        text += &answer;
                    }
                }
                _ = size_check.tick(), if self.attachment.can_resize() => {
                    let now = terminal::size();
                    if let Some((cols, rows)) = now.filter(|_| std::mem::replace(&mut size, now) != now) {
                        self.control(Action::Resize, format!("{cols}x{rows}")).await.map_err(|error| error.message).or_log("resize the session");
                    }
                }
                update = view.next() => match update {
                    Some(update) => text = self.render(update),
                    None => return Ok(()),
                },
            }
        }
    }

    fn render(&mut self, update: ViewUpdate) -> String {
        match update {
            ViewUpdate::Output { text, .. } if self.adds_returns => text.replace('\n', "\r\n"),
            ViewUpdate::Output { text, .. } => text,
            ViewUpdate::Missed { bytes } => notice(&format!("This terminal was too slow for {bytes} bytes here.")),
            ViewUpdate::Notice { text } => notice(&text),
            ViewUpdate::Size { .. } => String::new(),
            ViewUpdate::Taken { is_taken } => {
                self.is_taken = is_taken;
                notice(&match is_taken {
                    true => format!("The console is yours alone, until {} t gives it back.", self.escape),
                    false => "The console is shared again.".into(),
                })
            }
        }
    }

    /// What to show for it. `None` to quit.
    async fn act(&mut self, act: Act) -> Option<String> {
        let mut answer = None;
        match act {
            Act::Quit => return None,
            Act::Echo(text) => return Some(text),
            Act::Press(keys) => self.attachment.press(&keys),
            Act::Take if self.is_taken => self.attachment.give_back(),
            Act::Take => self.attachment.take(),
            Act::Help => answer = Some(menu::help(self.escape)),
            Act::Break => answer = Some(self.apply(Action::Break, String::new(), "a break").await),
            Act::Baud(rate) => answer = Some(self.apply(Action::Baud, rate.clone(), &format!("{rate} baud")).await),
            Act::Dtr => answer = Some(self.set_lines(!self.dtr, self.rts).await),
            Act::Rts => answer = Some(self.set_lines(self.dtr, !self.rts).await),
            Act::Returns => {
                self.adds_returns ^= true;
                answer = Some(format!(
                    "A line feed is shown {} a return.",
                    if self.adds_returns { "with" } else { "without" }
                ));
            }
        }
        Some(answer.map(|text| notice(&text)).unwrap_or_default())
    }

    /// Sets only the line that changes, since another program may have set the other.
    async fn set_lines(&mut self, dtr: bool, rts: bool) -> String {
        let value = if dtr != self.dtr { format!("dtr={}", u8::from(dtr)) } else { format!("rts={}", u8::from(rts)) };
        let result = self.control(Action::Lines, value.clone()).await;
        if result.is_ok() {
            (self.dtr, self.rts) = (dtr, rts);
        }
        outcome(result, &value)
    }

    async fn apply(&self, action: Action, value: String, what: &str) -> String {
        outcome(self.control(action, value).await, what)
    }

    async fn control(&self, action: Action, value: String) -> Result<(), Error> {
        let control = Control { value: Some(value), ..Control::new(Some(self.attachment.session().into()), action) };
        self.cli.call(control).await.error.map_or(Ok(()), Err)
    }
}

fn outcome(result: Result<(), Error>, what: &str) -> String {
    result.map_or_else(|error| format!("Not done: {}.", error.message), |()| format!("Done: {what}."))
}

/// Our own words, in reverse video on a line of their own.
fn notice(text: &str) -> String {
    format!("\r\n\x1b[7m[boardhand: {}]\x1b[27m\r\n", text.replace(char::is_control, " "))
}

/// Closes when the terminal does.
fn keyboard() -> mpsc::Receiver<Vec<u8>> {
    let (sender, keys) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length) = io::stdin().read(&mut buffer) {
            let keys = if length > 0 { &buffer[..length] } else { terminal::EMPTY_READ };
            if keys.is_empty() || sender.blocking_send(keys.to_vec()).is_err() {
                break;
            }
        }
    });
    keys
}
