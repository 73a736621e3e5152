//! What the board's shell runs for gdbserver.

use boardhand_link::shell_word;

use super::Launch;

/// Prints `KEY=VALUE` lines: `gdbserver`, `printf`, `machine`, `path`, and for a process `pids`.
pub(super) fn survey(launch: &Launch) -> String {
    let find = match launch {
        // `command -v` would also answer for the shell's own `sleep` or `echo`.
        Launch::Start(_) => concat!(
            r#"case $n in */*) f=$n;; *) f=; IFS=:; for d in $PATH; do [ -x "$d/$n" ] && f=${f:-$d/$n}; done;; esac;"#,
            r#"[ -f "$f" ] && [ -x "$f" ] && echo "path=$f""#
        ),
        Launch::Attach(name) if name.parse::<u32>().is_ok() => {
            r#"[ -d "/proc/$n" ] && echo "pids=$n" && echo "path=$(readlink "/proc/$n/exe")""#
        }
        Launch::Attach(_) => r#"p=$(pidof "${n##*/}"); echo "pids=$p"; echo "path=$(readlink "/proc/${p%% *}/exe")""#,
    };
    format!(
        r#"n={}; echo "gdbserver=$(command -v gdbserver || command -v gdbserver64)"; echo "machine=$(uname -m)"
        echo "printf=$(command -v printf)"; {find}; true"#,
        shell_word(launch.name())
    )
}

/// Runs `gdbserver` on stdio, for the program at `path` or the process `pid`. Its input is [`Feed`]'s lines.
///
/// While its program runs, gdbserver does not notice that gdb is gone, and later it leaves gdb's breakpoints in the
/// process, which dies of them. So a shell passes gdb's packets on, and speaks for gdb if the link ends first.
pub(super) fn serve(gdbserver: &str, launch: &Launch, path: &str, pid: u32) -> String {
    let (traps, arguments) = match launch {
        Launch::Start(words) => {
            let words = [path].into_iter().chain(words.iter().skip(1).map(String::as_str)).map(shell_word);
            ("", format!("- {}", Vec::from_iter(words).join(" ")))
        }
        // gdbserver must outlive answers that nobody reads. A started program would inherit this.
        Launch::Attach(_) => ("trap '' HUP PIPE; ", format!("--attach - {pid}")),
    };
    let feeder = r#"read -r own rest </proc/self/stat; echo $own; last=
        while read -r line; do case $line in :*) last=$line;; *) printf "$line";; esac; done
        trap '' TERM; eval "$last""#;
    // The shell's own words, such as `Terminated`, would pass for the program's.
    let command = format!("(exec {} --once {arguments} 2>&3 3>&-)", shell_word(gdbserver));
    format!("{traps}exec 3>&2 2>/dev/null; ({feeder}) | (read -r feeder; {command}; kill $feeder)")
}

/// Turns gdb's bytes into lines for the board's shell: a format for `printf`, or after `:` the commands that it runs
/// when its input ends.
pub(super) struct Feed {
    pid: u32,
    /// What has come of the packet that gdb is sending.
    packet: Vec<u8>,
    /// Such as `0,400594,4`.
    breakpoints: Vec<String>,
}

impl Feed {
    /// Returns it with its first line.
    pub(super) fn new(pid: u32) -> (Self, String) {
        let feed = Self { pid, packet: Vec::new(), breakpoints: Vec::new() };
        let first = feed.last_words();
        (feed, first)
    }

    pub(super) fn lines(&mut self, bytes: &[u8]) -> String {
        let mut lines = String::new();
        for byte in bytes {
            match byte {
                b'$' => self.packet.clear(),
                b'#' => lines.extend(self.take_packet()),
                _ => self.packet.push(*byte),
            }
        }
        lines + &escaped(bytes) + "\n"
    }

    /// New last words, if the packet calls for them.
    fn take_packet(&mut self) -> Option<String> {
        let packet = String::from_utf8_lossy(&std::mem::take(&mut self.packet)).into_owned();
        // A condition may follow.
        let head = packet.split(';').next()?;
        match head.split_at_checked(1)? {
            ("Z", place) => self.breakpoints.push(place.into()),
            ("z", place) => self.breakpoints.retain(|known| known != place),
            _ if ["D", "k", "vKill"].contains(&head) => return Some(":\n".into()),
            _ => {}
        }
        head.starts_with('Z').then(|| self.last_words())
    }

    /// gdbserver reads packets only once its program has stopped. At their end it detaches, or ends its own program.
    fn last_words(&self) -> String {
        let removal = |place: &String| {
            let sum = place.bytes().fold(b'z', u8::wrapping_add);
            escaped(format!("$z{place}#{sum:02x}").as_bytes())
        };
        let (pid, packets) = (self.pid, String::from_iter(self.breakpoints.iter().map(removal)));
        format!(":; kill -STOP {pid}; sleep 1; (printf '{packets}'); sleep 1; kill -CONT {pid}\n")
    }
}

fn escaped(bytes: &[u8]) -> String {
    let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || b",#$".contains(byte) {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    bytes.iter().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_knows_of_a_breakpoint_before_gdbserver_does() {
        let (mut feed, _) = Feed::new(7);
        assert_eq!(feed.lines(b"$Z0,10,4#a7$z0,10,4#c7").lines().count(), 2);
        assert_eq!(feed.lines(b"$Z0,2"), "$Z0,2\n");
        assert_eq!(
            feed.lines(b"0,4;X1,27#00"),
            ":; kill -STOP 7; sleep 1; (printf '$z0,20,4#98'); sleep 1; kill -CONT 7\n0,4\\073X1,27#00\n"
        );
        assert_eq!(feed.lines(b":\0%'\n"), "\\072\\000\\045\\047\\012\n");
        assert!(feed.lines(b"$D;7#b6").starts_with(":\n"));
    }
}
