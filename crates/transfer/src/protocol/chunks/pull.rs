//! From the board: `#ROUND:SKIP:COUNT:SKIP.COUNT` in blocks, each answered by
//! `#ROUND:SKIP:COUNT:SUM:DATA`, or by `#ROUND:` if it was damaged. A short answer ends the file.

use std::io::{self, Write};

use super::{BoardTools, Coding, STOP, SUM_CHARS, UNTIL_STOP, Window, line_filter::LineFilter};
use crate::protocol::{Protocol, StepOutput, throttle::Throttle};

const BLOCK: u64 = 96;
/// A power of two, so that halving leaves whole blocks.
const MAX_BLOCKS: u64 = 64;

pub struct Pull<F> {
    file: F,
    tools: BoardTools,
    line_filter: LineFilter,
    window: Window,
    is_complete: bool,
}

impl<F: Write> Pull<F> {
    pub fn new(file: F, tools: BoardTools) -> Self {
        let most = if tools.coding == Coding::Base64 { MAX_BLOCKS } else { MAX_BLOCKS / 2 };
        let window = Window::new(tools, Throttle::new(BLOCK as usize, (most * BLOCK) as usize));
        Self { file, tools, line_filter: LineFilter::default(), window, is_complete: false }
    }

    /// The board's side, which reads the shell word `file`. `$w` holds the options for `read`.
    pub fn script(&self, file: &str) -> String {
        let encode = if let Coding::Hex(command) = self.tools.coding { command } else { "base64" };
        let sum = self.tools.hash.program();
        format!(
            r##"echo '#0:';while IFS=: read $w t o c k&&{UNTIL_STOP};do l=;[ "$o.$c" = "$k" ]&&d=$(printf %s $(dd if={file} bs={BLOCK} skip=$o count=$c 2>/dev/null|{encode}))&&m=$(printf %s "$o:$c:$d"|{sum})&&l=$o:$c:${{m%% *}}:$d;printf '#%.2s:%s\n' "$t" "$l";done"##
        )
    }

    /// The data of an answer that is whole and comes next, and whether the file ends with it.
    fn next_data(&self, fields: &[&str]) -> Option<(Vec<u8>, bool)> {
        let [_, skip, count, sum, text] = fields else { return None };
        let is_whole = sum[..sum.len().min(SUM_CHARS)] == self.tools.sum(&format!("{skip}:{count}:{text}"));
        let data =
            self.tools.coding.decode(text).filter(|_| is_whole && skip.parse() == Ok(self.window.arrived / BLOCK))?;
        let is_last = data.len() as u64 / BLOCK < count.parse().ok()?;
        Some((data, is_last))
    }

    fn send_next(&mut self, out: &mut StepOutput) {
        let window = &mut self.window;
        while window.has_room() {
            let (skip, count) = (window.ahead / BLOCK, window.throttle.size as u64 / BLOCK);
            out.send.extend(format!("#{}:{skip}:{count}:{skip}.{count}\n", window.round).bytes());
            window.ahead += count * BLOCK;
        }
    }
}

impl<F: Write + Send> Protocol for Pull<F> {
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        for line in self.line_filter.filter(bytes, &mut out.text) {
            let fields: Vec<_> = line.split(':').collect();
            // Four fields are the echo of our own line.
            if self.is_complete || fields.len() == 4 {
                continue;
            }
            let (data, is_last) = self.next_data(&fields).unwrap_or_default();
            self.file.write_all(&data)?;
            let arrived = self.window.arrived + data.len() as u64;
            if is_last {
                (self.window.arrived, self.is_complete) = (arrived, true);
                out.send.extend(STOP);
            } else if self.window.answer(fields[0], arrived, out) {
                self.send_next(out);
            }
        }
        Ok(())
    }

    fn time_out(&mut self, out: &mut StepOutput) -> io::Result<()> {
        if !self.is_complete {
            out.send.push(b'\n');
            self.window.go_back(out);
            self.send_next(out);
        }
        Ok(())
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
