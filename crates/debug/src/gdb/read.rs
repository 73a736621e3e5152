//! Reading registers, memory and expressions from a target that is halted.

use super::{Gdb, mi, quote};
use crate::Result;

impl Gdb {
    /// The values of those of `names` that the server gives. Servers differ in the case of their letters.
    pub(crate) async fn registers<const N: usize>(&mut self, names: [&str; N]) -> Result<[Option<u64>; N]> {
        let known = self.run("-data-list-register-names").await?;
        let mut values = [None; N];
        for (value, name) in values.iter_mut().zip(names) {
            let is_it = |known: &mi::Value| known.as_str().is_some_and(|known| known.eq_ignore_ascii_case(name));
            let Some(number) = known.get("register-names").items().position(is_it) else { continue };
            let read = self.run(&format!("-data-list-register-values x {number}")).await;
            *value = read.ok().and_then(|read| read.get("register-values").items().next()?.number("value"));
        }
        Ok(values)
    }

    pub(crate) async fn pc(&mut self) -> Result<Option<u64>> {
        Ok(self.registers(["pc", "rip", "eip"]).await?.into_iter().flatten().next())
    }

    /// Each byte that can be read.
    pub(crate) async fn memory(&mut self, address: u64, length: usize) -> Vec<Option<u8>> {
        let mut bytes = vec![None; length];
        let Ok(read) = self.run(&format!("-data-read-memory-bytes {address:#x} {length}")).await else { return bytes };
        for block in read.get("memory").items() {
            let content = hex::decode(block.text("contents").unwrap_or_default()).unwrap_or_default();
            let slots = bytes.iter_mut().skip(block.number("offset").unwrap_or_default() as usize);
            slots.zip(content).for_each(|(slot, byte)| *slot = Some(byte));
        }
        bytes
    }

    /// `None` unless all of it can be read.
    pub(crate) async fn bytes(&mut self, address: u64, length: usize) -> Option<Vec<u8>> {
        self.memory(address, length).await.into_iter().collect()
    }

    /// A value of `bits` bits, in one access and in the target's byte order.
    pub(crate) async fn word(&mut self, address: u64, bits: u64) -> Option<u64> {
        let kind = match bits {
            ..=8 => "char",
            9..=16 => "short",
            17..=32 => "int",
            _ => "long long",
        };
        self.number(&format!("*(unsigned {kind} *){address:#x}")).await
    }

    /// An expression of ours, which is C in any frame.
    pub(crate) async fn number(&mut self, expression: &str) -> Option<u64> {
        let expression = quote(&format!("(unsigned long long)({expression})"));
        self.run(&format!("-data-evaluate-expression --language c {expression}")).await.ok()?.number("value")
    }

    /// Has gdb read the registers again, after something that it knows nothing of.
    pub(crate) async fn forget_registers(&mut self) -> Result<()> {
        // Before gdb 11 the newer name is taken for another command's.
        let (old, new) = (self.console("flushregs").await, self.console("maintenance flush register-cache").await);
        old.or(new).map(drop)
    }
}
