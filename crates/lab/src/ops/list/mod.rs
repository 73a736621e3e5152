//! Listing what exists.

mod result;

use async_trait::async_trait;
use boardhand_api::{Error, Masked, Reply, Status, text::one_line};
use boardhand_config::Board;
use boardhand_debug::{
    Standing,
    report::{Detail, Stop},
};
use boardhand_link::{AdbDevice, list_network, list_ports, list_usb};
use boardhand_triage::Prompt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::result::{AdbInfo, BoardInfo, ListResult, PortInfo, PortKind, SessionInfo};
use crate::{
    context::Context,
    debugging, jobs, links,
    operation::Operation,
    registry::Entry,
    usb::{ask_system, watch_usb},
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct List {
    /// Default: boards, sessions and ports. places: those of a labgrid farm.
    pub kind: Option<ListKind>,
    /// For buses: a session or board. Default: this machine.
    pub session: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ListKind {
    Boards,
    Sessions,
    Adb,
    Places,
    Ports,
    Usb,
    Network,
    Buses,
}

#[async_trait]
impl Operation for List {
    const NAME: &'static str = "list";
    type Output = ListResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<ListResult>, Error> {
        let Self { kind, session } = self;
        let (mut reply, wants) =
            (Reply::<ListResult>::of(Status::Done), |wanted| kind.is_none_or(|kind| kind == wanted));
        if wants(ListKind::Boards) {
            reply = Reply { error: cx.config_error(), ..reply.with_notes(cx.config.warnings.clone()) };
            reply.result.boards = Some(cx.config.boards.iter().map(|board| board_info(cx, board)).collect());
        }
        let sessions = || cx.registry().entries().iter().map(|entry| session_info(cx, entry)).collect();
        let result = &mut reply.result;
        result.sessions = wants(ListKind::Sessions).then(sessions);
        match kind {
            None | Some(ListKind::Ports) => {
                let ports = ask_system(list_ports).await?;
                result.ports = Some(ports.iter().map(|port| port_info(port, &ports)).collect());
            }
            Some(ListKind::Adb) => {
                let devices = links::adb(cx.environment())?.devices().await?;
                result.adb = Some(devices.into_iter().map(|device| adb_info(cx, device)).collect());
            }
            Some(ListKind::Places) => result.places = Some(links::farm(cx)?.places().await?),
            Some(ListKind::Usb) => {
                // Whatever changes after this list is an event, where the system has such events.
                _ = watch_usb(cx.lab).await;
                result.usb = Some(ask_system(list_usb).await??);
            }
            Some(ListKind::Network) => result.network = Some(ask_system(list_network).await?),
            Some(ListKind::Buses) => {
                let reply = super::bus::perform(cx, boardhand_bus::Request::Describe { session }).await?;
                return Ok(reply.map(|buses| ListResult { buses, ..ListResult::default() }));
            }
            Some(ListKind::Boards | ListKind::Sessions) => {}
        }
        Ok(reply)
    }
}

fn board_info(cx: &Context<'_>, board: &Board) -> BoardInfo {
    let links = board.links().filter_map(|link| Some(format!("{link}: {}", board.place(link)?)));
    BoardInfo {
        name: board.name.clone(),
        default: cx.config.default.as_ref() == Some(&board.name),
        links: Masked::each(links, &cx.secrets()),
        power: jobs::power_actions(board),
        recipes: board.recipes.iter().map(|recipe| recipe.name.clone()).collect(),
        sessions: cx.registry().of_board(&board.name).iter().map(|entry| entry.session().name().to_owned()).collect(),
        debug: board.debug.as_ref().map(|debug| debug.connect.as_ref().map_or("programs".into(), ToString::to_string)),
        stop: stop_lines(cx, board),
    }
}

fn stop_lines(cx: &Context<'_>, board: &Board) -> Option<Vec<Masked>> {
    let Standing::Stopped(stop) = cx.lab.debuggers.used(&board.name)?.news().standing else { return None };
    let (stop, _) = debugging::present(cx, board, stop.is_live().then(|| Stop::clone(&stop))?, Detail::BRIEF);
    Some(Masked::each(stop.lines().into_iter().map(one_line), &cx.secrets()))
}

fn session_info(cx: &Context<'_>, entry: &Entry) -> SessionInfo {
    SessionInfo {
        session: entry.session().name().to_owned(),
        board: entry.origin.board().map(Into::into),
        transcript: entry.recorders.transcript.as_ref().map(|path| path.display().to_string()),
        target: Masked::new(entry.session().endpoint().describe(), &cx.secrets()),
        state: entry.state(),
        job: entry.running_job().map(|job| Masked::excerpt(job.label.clone(), &cx.secrets())),
        unread_bytes: entry.unread_bytes(cx.caller),
        opened_at: entry.opened_at,
        ended: entry.has_ended(),
        is_only_watched: entry.origin.is_only_watched(),
        at_password: entry.session().snapshot().prompt == Some(Prompt::Password),
    }
}

fn port_info(port: &boardhand_link::PortInfo, all: &[boardhand_link::PortInfo]) -> PortInfo {
    PortInfo {
        path: port.path.clone(),
        kind: if port.is_parallel { PortKind::Parallel } else { PortKind::Serial },
        usb: port.usb.as_ref().map(|usb| usb.target(all).to_string()),
        description: port.description.clone(),
    }
}

fn adb_info(cx: &Context<'_>, AdbDevice { serial, state, model }: AdbDevice) -> AdbInfo {
    let mask = |text| Masked::new(text, &cx.secrets());
    AdbInfo {
        target: mask(format!("adb://{}", serial.replace('%', "%25"))),
        serial: mask(serial),
        state,
        model: model.map(mask),
    }
}
