//! To the board: `#ROUND:START:END:SUM:DATA`, each answered by `#ROUND:LENGTH:LENGTH` of its file so far.

use std::io::{self, Read, Seek};

use super::{BoardTools, Coding, STOP, UNTIL_STOP, Window, line_filter::LineFilter};
use crate::protocol::{Protocol, Source, StepOutput, throttle::Throttle};

/// A tty that edits lines takes 4,095 characters.
const MAX_CHARS: usize = 3840;

pub struct Push<F> {
    source: Source<F>,
    tools: BoardTools,
    line_filter: LineFilter,
    window: Window,
    is_complete: bool,
}

impl<F: Read + Seek> Push<F> {
    pub fn new(source: Source<F>, tools: BoardTools) -> Self {
        let most = if tools.coding == Coding::Base64 { MAX_CHARS / 4 * 3 } else { MAX_CHARS / 4 };
        let window = Window::new(tools, Throttle::new(30, most));
        Self { source, tools, line_filter: LineFilter::default(), window, is_complete: false }
    }

    /// The board's side, which writes the shell word `file`. `$w` holds the options for `read`.
    pub fn script(&self, file: &str) -> String {
        // BusyBox's base64 does not notice a full disk.
        let decode =
            if self.tools.coding == Coding::Base64 { r#"printf %s "$d"|base64 -d|cat"# } else { r#"printf "$d""# };
        let sum = self.tools.hash.program();
        format!(
            r##"n=0;true>{file}&&echo '#0:0:0'&&while IFS=: read $w t o e m d&&{UNTIL_STOP};do [ "$o" = $n ]&&case $(printf %s "$o:$e:$d"|{sum}) in "${{m:-x}}"*){decode}>>{file}||break;n=$e;esac;printf '#%.2s:%s:%s\n' "$t" $n $n;done"##
        )
    }

    fn send_next(&mut self, out: &mut StepOutput) -> io::Result<()> {
        let window = &mut self.window;
        if window.arrived == self.source.length && !self.is_complete {
            self.is_complete = true;
            out.send.extend(STOP);
        }
        while window.ahead < self.source.length && window.has_room() {
            let (start, data) = (window.ahead, self.source.read(window.ahead, window.throttle.size)?);
            window.ahead += data.len() as u64;
            let (span, text) = (format!("{start}:{}", window.ahead), self.tools.coding.encode(&data));
            let sum = self.tools.sum(&format!("{span}:{text}"));
            out.send.extend(format!("#{}:{span}:{sum}:{text}\n", window.round).bytes());
        }
        Ok(())
    }
}

impl<F: Read + Seek + Send> Protocol for Push<F> {
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        for line in self.line_filter.filter(bytes, &mut out.text) {
            let [round, length, again] = line.split(':').collect::<Vec<_>>()[..] else { continue };
            if let Some(arrived) =
                length.parse().ok().filter(|arrived| length == again && *arrived <= self.source.length)
                && (self.window.answer(round, arrived, out) || arrived == self.source.length)
            {
                self.send_next(out)?;
            }
        }
        Ok(())
    }

    fn time_out(&mut self, out: &mut StepOutput) -> io::Result<()> {
        out.send.push(b'\n');
        self.window.go_back(out);
        self.send_next(out)
    }

    fn position(&self) -> u64 {
        self.window.arrived
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }

    fn abort(&self) -> &'static [u8] {
        STOP
    }
}
