//! Using a bus: this machine's, or a board's by way of its console. The requests are `boardhand_bus`'s.

mod console;
mod text;

use async_trait::async_trait;
use boardhand_api::{CommandStatus, Error, JobReport, Masked, OperationResult, Reply, Status, text::Parts};
use boardhand_bus::{self as bus, Answer, BusTarget, Cause, Data};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;

use super::run::RunResult;
use crate::{
    caller::Caller,
    context::Context,
    lab::Lab,
    operation::Operation,
    sessions::{self, Need},
};

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct BusResult {
    /// What the bus has answered. A call on a board can also have a command's reply fields, which say where it was cut short.
    pub bus: Option<Masked<Answer>>,
    /// The command on the board at which the call was cut short, if it was.
    #[serde(flatten)]
    #[schemars(skip)]
    pub cut_short: RunResult,
}

#[async_trait]
impl Operation for bus::Request {
    const NAME: &'static str = "bus";
    type Output = BusResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        match permitted(cx, self.clone())?.session {
            Some(session) => sessions::check_name(cx, Some(&session)),
            None => Ok(cx.authority().buses().check_host()?),
        }
    }

    /// The bytes for a bus are no raw input, so they are kept under another name.
    fn recorded(&self) -> Value {
        let mut arguments = json!(self);
        for request in arguments.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut)
        {
            let data = request.remove("data");
            request.extend(data.map(|data| ("bus_data".to_owned(), data)));
        }
        arguments
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<BusResult>, Error> {
        perform(cx, self).await
    }
}

impl OperationResult for BusResult {
    fn describe(&self, parts: &mut Parts) {
        parts.listing.extend(self.bus.iter().flat_map(|answer| text::lines(answer)));
        self.cut_short.describe(parts);
    }

    fn command(&self) -> Option<&CommandStatus> {
        self.cut_short.command()
    }
}

pub fn is_allowed(lab: &Lab, caller: &Caller) -> bool {
    Context::new(lab, caller).authority().buses().check_any().is_ok()
}

fn permitted(cx: &Context<'_>, request: bus::Request) -> Result<bus::Operation, Error> {
    let authority = cx.authority();
    // A broken config may be one that allows them.
    authority.buses().check_any().map_err(|refusal| cx.config_error().unwrap_or(refusal.into()))?;
    let refusal = authority.buses().check_write().err();
    Ok(request.check(refusal.map(|it| bus::Error::new(Cause::NotAllowed, it.message).with_hint(it.hint)))?)
}

pub(super) async fn perform(cx: &mut Context<'_>, request: bus::Request) -> Result<Reply<BusResult>, Error> {
    let (authority, operation) = (cx.authority(), permitted(cx, request)?);
    let Some(session) = &operation.session else {
        authority.buses().check_host()?;
        let answer = operation.perform(BusTarget::Host(&cx.lab.buses)).await?;
        return Ok(reply(cx, Some(answer), Reply::default()));
    };
    let entry = sessions::find(cx, Some(session), Need::Link).await?;
    authority.buses().check_board(entry.origin.board())?;
    // One operation's commands must not come between another's.
    let _turn = cx.registry().turn(&format!("buses of {}", entry.session().name())).await;
    let (answer, report) = console::perform(cx, &entry, operation).await?;
    Ok(reply(cx, answer, report))
}

fn reply(cx: &Context<'_>, answer: Option<Answer>, report: Reply<JobReport>) -> Reply<BusResult> {
    let mut reply = report.map(|report| BusResult { bus: None, cut_short: report.into() });
    let Some(mut answer) = answer else { return reply };
    reply.status =
        Some(answer.matched.map_or(Status::Done, |matched| if matched { Status::Matched } else { Status::Timeout }));
    reply.notes.splice(..0, answer.notes.drain(..).map(Into::into));
    // An EEPROM may hold a board's password.
    if let Some(Data(bytes)) = &mut answer.data {
        let read = bytes.clone();
        cx.secrets().mask_bytes(bytes);
        reply.notes.extend((*bytes != read).then(|| "A secret in this data is masked.".into()));
    }
    reply.result.bus = Some(Masked::new(answer, &cx.secrets()));
    reply
}
