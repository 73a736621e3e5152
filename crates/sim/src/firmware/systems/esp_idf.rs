//! ESP-IDF's console, whose editor is linenoise.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{CTRL_L, ESCAPE, System, cursor_move, letter_and_colour, tick};
use crate::firmware::Level;
use crate::firmware::app::{self, Outcome};
use crate::firmware::console::Console;
use crate::terminal::{BACKSPACE, CTRL_C, CTRL_D, CTRL_U, DELETE};

pub const SYSTEM: System =
    System { prompt: "esp32> ", line_buffer: 256, logs_only_when_idle: false, log_line, routine_text: tick };

const PROBE_TIME: Duration = Duration::from_millis(500);
/// A key that comes sooner than this is taken as pasted, and goes into the line even if it is a control key.
const PASTE_GAP: Duration = Duration::from_millis(30);
const MIN_COLUMNS: usize = 80;

const BOOT_LOG: &str = "\
ets Jul 29 2019 12:21:46

rst:0xc (SW_CPU_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)
configsip: 0, SPIWP:0xee
entry 0x400805fc
\x1b[0;32mI (29) boot: ESP-IDF v5.3 2nd stage bootloader\x1b[0m
\x1b[0;32mI (212) cpu_start: Pro cpu start user code\x1b[0m
\x1b[0;32mI (304) main_task: Calling app_main()\x1b[0m
";

const GREETING: &str = "\r
Type 'help' to get the list of commands.\r
Use UP/DOWN arrows to navigate through command history.\r
Press TAB when typing command name to auto-complete.\r
";

const NO_EDITING: &str = "\r
Your terminal application does not support escape sequences.

Line editing and history features are disabled.

On Windows, try using Windows Terminal or Putty instead.\r
";

fn log_line(uptime: Duration, level: Level, text: &str) -> String {
    let (letter, colour) = letter_and_colour(level);
    format!("\x1b[0;{colour}m{letter} ({}) app: {text}\x1b[0m\n", uptime.as_millis())
}

pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    let can_edit = shows_boot && boot(console).await;
    loop {
        let line = if can_edit { Editor::open(console).await.read(console).await } else { read_dumb(console).await };
        console.echo("\r\n").await;
        let words = app::split(&console.accept(&line), &['"']);
        match app::borrowed(&words)[..] {
            ["version"] => console.say("IDF Version:v5.3\r\nChip info:\r\n\tmodel:ESP32\r\n").await,
            ["restart"] => return console.say(&log_line(console.uptime(), Level::Info, "Restarting")).await,
            ref words => match app::run(console, words).await {
                Outcome::Done => {}
                Outcome::Reset => return,
                Outcome::Failed => console.say("Command returned non-zero error code: 0x1 (ERROR)\n").await,
                Outcome::NotFound => console.say("Unrecognized command\n").await,
            },
        }
    }
}

/// Tells whether the terminal answered a status query.
async fn boot(console: &mut Console<'_, '_>) -> bool {
    console.say(&format!("{BOOT_LOG}\x1b[5n")).await;
    let answer = async {
        while console.terminal.key().await != ESCAPE {}
        for _ in b"[0n" {
            console.terminal.key().await;
        }
    };
    let has_answered = timeout(PROBE_TIME, answer).await.is_ok();
    console.say(&format!("{GREETING}{}", if has_answered { "" } else { NO_EDITING })).await;
    has_answered
}

/// A full buffer ends the line as Enter does.
async fn read_dumb(console: &mut Console<'_, '_>) -> Vec<u8> {
    console.prompt(&console.settings.prompt).await;
    let mut line = Vec::new();
    while console.has_room(&line) {
        match console.key().await {
            b'\r' | b'\n' => break,
            key @ (BACKSPACE | DELETE) => console.echo(line.pop().map_or(vec![], |_| vec![BACKSPACE, b' ', key])).await,
            ..b' ' => {}
            key => {
                line.push(key);
                console.echo([key]).await;
            }
        }
    }
    line
}

/// It draws the whole line anew for each key that is not pasted.
struct Editor {
    prompt: String,
    prompt_width: usize,
    columns: usize,
    line: Vec<u8>,
    /// The row that the last drawing left the cursor on, and the lowest that any has reached.
    row: usize,
    lowest_row: usize,
}

impl Editor {
    /// Measures the terminal, and prompts. It waits for each answer for ever.
    async fn open(console: &mut Console<'_, '_>) -> Editor {
        let mut columns = MIN_COLUMNS;
        if let Some(start) = ask_column(console).await {
            console.say("\x1b[999C\0").await;
            if let Some(last) = ask_column(console).await {
                console.say(&cursor_move(last.saturating_sub(start), 'D')).await;
                columns = columns.max(last);
            }
        }
        let plain = &console.settings.prompt;
        let prompt = format!("\x1b[0;32m{plain}\x1b[0m");
        console.prompt(&prompt).await;
        Editor { prompt, prompt_width: plain.len(), columns, line: Vec::new(), row: 0, lowest_row: 0 }
    }

    async fn read(mut self, console: &mut Console<'_, '_>) -> Vec<u8> {
        loop {
            let since = Instant::now();
            let key = console.key().await;
            match key {
                b'\r' | b'\n' => {
                    console.echo(self.redraw()).await;
                    return self.line;
                }
                _ if since.elapsed() < PASTE_GAP => {
                    if console.has_room(&self.line) {
                        self.line.push(key);
                        console.echo([key]).await;
                    }
                    continue;
                }
                CTRL_C => return Vec::new(),
                CTRL_D if self.line.is_empty() => return Vec::new(),
                BACKSPACE | DELETE if !self.line.is_empty() => drop(self.line.pop()),
                CTRL_U => self.line.clear(),
                CTRL_L => console.echo("\x1b[H\x1b[2J").await,
                b' '..DELETE | 0x80.. if console.has_room(&self.line) => self.line.push(key),
                _ => continue,
            }
            console.echo(self.redraw()).await;
        }
    }

    fn redraw(&mut self) -> Vec<u8> {
        let down = cursor_move(self.lowest_row - self.row, 'B');
        let erase = format!("{down}{}\r\x1b[0K", "\r\x1b[0K\x1b[1A".repeat(self.lowest_row));
        let width = self.prompt_width + self.line.len();
        self.row = width / self.columns;
        self.lowest_row = self.lowest_row.max(self.row);
        let place = match width % self.columns {
            0 => "\r\n\r\r".into(),
            column => format!("\r{}", cursor_move(column, 'C')),
        };
        [erase.as_bytes(), self.prompt.as_bytes(), &self.line, place.as_bytes()].concat()
    }
}

/// Whatever is typed before the answer is lost with it. The query is sent with its string's NUL.
async fn ask_column(console: &mut Console<'_, '_>) -> Option<usize> {
    const MAX_ANSWER: usize = 31;
    console.say("\x1b[6n\0").await;
    let mut answer = String::new();
    while answer.len() < MAX_ANSWER {
        match console.key().await {
            b'R' => break,
            b'\r' | b'\n' => {}
            key => answer.push(key.into()),
        }
    }
    answer.strip_prefix("\x1b[")?.split_once(';')?.1.parse().ok()
}
