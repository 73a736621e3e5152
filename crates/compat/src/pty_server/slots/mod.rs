//! Slots: sessions that a caller holds under names of its own, and reads by the byte or up to a prompt.
//! Nothing is ever typed on them but what the caller sends.

mod listener;
mod open;
mod prompt;
mod read;
mod request;
mod slot;
mod write;

use async_trait::async_trait;
use boardhand_api::{Code, Error, Reply, Status};
use boardhand_lab::{Context, Operation, limits};

pub use self::{
    request::{
        Action, Input, ListenerEvent, ListenerInfo, Mode, Program, READ_WAIT, ReadFormat, SlotRequest, SlotResult,
        SlotTarget,
    },
    slot::Slots,
};

const MAX_NAME_BYTES: u64 = 100;

#[async_trait]
impl Operation for SlotRequest {
    const NAME: &'static str = "slot";
    type Output = SlotResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<SlotResult>, Error> {
        limits::check("the length of the session's name", self.name.len() as u64, MAX_NAME_BYTES)?;
        let (slots, key) = (cx.extension::<Slots>(), (cx.caller.name.clone(), self.name));
        // Only one call at a time may open the slot or await a prompt. Reads, raw writes and a close need not wait.
        let _turn = match self.action {
            Action::Open { .. } | Action::Write { awaits_prompt: true, .. } => {
                cx.registry().turn(&format!("slot {key:?}")).await
            }
            _ => None,
        };
        let slot = slots.get(&key).inspect(|slot| _ = cx.select(slot.entry.clone()));
        let empty = || Error::new(Code::UnknownSession, "nothing is open");
        match (self.action, slot) {
            (Action::Open { .. }, Some(slot)) if !slot.entry.has_ended() => Err(Error::new(Code::Busy, "it is open")),
            (Action::Open { target, mode }, ended) => open::open(cx, key, target, mode, ended).await,
            (Action::Listener { .. }, None) => Ok(Reply::default()),
            (_, None) => Err(empty()),
            (Action::Write { input, awaits_prompt }, Some(slot)) => write::write(cx, &slot, input, awaits_prompt).await,
            (Action::Read { max_bytes, format, waits }, Some(slot)) => {
                read::read(cx, &slot, max_bytes as usize, format, waits).await
            }
            (Action::Listener { max_events }, Some(slot)) => {
                let listener = listener::poll(cx, &slot, max_events as usize).await;
                Ok(Reply::done(SlotResult { listener, ..SlotResult::default() }))
            }
            (Action::Close, Some(slot)) if slot.is_listener() => {
                listener::close(cx, &slot).await.map(Reply::of).ok_or_else(empty)
            }
            (Action::Close, Some(slot)) => {
                slots.remove(&key);
                cx.registry().close(vec![slot.entry.clone()]).await;
                Ok(Reply::of(Status::Closed))
            }
        }
    }
}
