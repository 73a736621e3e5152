//! From the board: `#ROUND:SKIP:COUNT:SKIP.COUNT` in blocks, each answered by
//! `#ROUND:SKIP:COUNT:SUM:DATA`, or by `#ROUND:` if it was damaged. A short answer ends the file.

use std::io::{self, Write};

use super::{Coding, Kit, STOP, SUM_CHARS, UNTIL_STOP, Window, sieve::Sieve};
use crate::transfer::protocol::{Outbox, Protocol, throttle::Throttle};

const BLOCK: u64 = 96;
/// A power of two, so that halving leaves whole blocks.
const MAX_BLOCKS: u64 = 64;

pub struct Pull<F> {
    file: F,
    kit: Kit,
    sieve: Sieve,
    window: Window,
    is_complete: bool,
}

impl<F: Write> Pull<F> {
    pub fn new(file: F, kit: Kit) -> Self {
        let most = if kit.coding == Coding::Base64 { MAX_BLOCKS } else { MAX_BLOCKS / 2 };
        let window = Window::new(kit, Throttle::new(BLOCK as usize, (most * BLOCK) as usize));
        Self { file, kit, sieve: Sieve::default(), window, is_complete: false }
    }

    /// The board's side, which reads the shell word `file`. `$w` holds the options for `read`.
    pub fn script(&self, file: &str) -> String {
        let encode = if let Coding::Hex(command) = self.kit.coding { command } else { "base64" };
        let sum = self.kit.hash.program();
        format!(
            r##"echo '#0:';while IFS=: read $w t o c k&&{UNTIL_STOP};do l=;[ "$o.$c" = "$k" ]&&d=$(printf %s $(dd if={file} bs={BLOCK} skip=$o count=$c 2>/dev/null|{encode}))&&m=$(printf %s "$o:$c:$d"|{sum})&&l=$o:$c:${{m%% *}}:$d;printf '#%.2s:%s\n' "$t" "$l";done"##
        )
    }

    /// The data of an answer that is whole and comes next, and whether the file ends with it.
    fn next_data(&self, fields: &[&str]) -> Option<(Vec<u8>, bool)> {
        let [_, skip, count, sum, text] = fields else { return None };
        let is_whole = sum[..sum.len().min(SUM_CHARS)] == self.kit.sum(&format!("{skip}:{count}:{text}"));
        let data =
            self.kit.coding.decode(text).filter(|_| is_whole && skip.parse() == Ok(self.window.arrived / BLOCK))?;
        let is_last = data.len() as u64 / BLOCK < count.parse().ok()?;
        Some((data, is_last))
    }

    fn speak(&mut self, out: &mut Outbox) {
        let window = &mut self.window;
        while window.has_room() {
            let (skip, count) = (window.ahead / BLOCK, window.throttle.size as u64 / BLOCK);
            out.send.extend(format!("#{}:{skip}:{count}:{skip}.{count}\n", window.round).bytes());
            window.ahead += count * BLOCK;
        }
    }
}

impl<F: Write + Send> Protocol for Pull<F> {
    fn hear(&mut self, bytes: &[u8], out: &mut Outbox) -> io::Result<()> {
        for line in self.sieve.sift(bytes, &mut out.text) {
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
                self.speak(out);
            }
        }
        Ok(())
    }

    fn time_out(&mut self, out: &mut Outbox) -> io::Result<()> {
        if !self.is_complete {
            out.send.push(b'\n');
            self.window.go_back(out);
            self.speak(out);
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
