//! The MCP server, on stdio or over HTTP.

mod calls;
mod clients;
mod folders;
mod http;
mod jsonrpc;
mod native;
mod notices;
mod registry;
mod server;
mod stdio;
mod switches;

use std::sync::Arc;

use boardhand_api::Error;
use boardhand_compat::config::Compat;
use boardhand_lab::{Caller, Lab, sessions::auto_open, watch_usb};
use rmcp::ServiceExt;
use tokio::task::JoinSet;

pub use self::{
    calls::Calls,
    http::{Http, Response},
    native::{Model, step_tools},
    registry::ToolRegistry,
};
use self::{server::Server, stdio::Stdio};
use crate::{stderr::tell, web};

/// Serves until the client on stdio leaves; or for good, if it is the site that serves MCP.
pub async fn serve(
    lab: &Arc<Lab>,
    compat: &Compat,
    caller: Caller,
    is_json: bool,
    site: Option<web::Options>,
) -> Result<(), Error> {
    // A broken config does not stop the server: each call says what is wrong, until it is mended.
    let faults = lab.config_warnings().unwrap_or_else(|error| vec![error.message]);
    faults.iter().for_each(|fault| tell(format_args!("boardhand: {fault}")));
    let caller = Caller { may_vanish: site.as_ref().is_some_and(|site| site.serves_mcp), ..caller };
    let registry = ToolRegistry::new(lab, compat, caller.clone(), is_json);
    // No request may open a port again while they are being freed.
    let _closing = registry.closed.clone().drop_guard();
    if let Some(site) = &site {
        match web::announce(&registry, site).await {
            // The agent can do without the console, whose port another client's server may have.
            Err(error) if !site.serves_mcp => tell(format_args!("boardhand: no console: {}", error.message)),
            announced => announced?,
        }
    }
    let watcher = lab.clone();
    tokio::spawn(async move { watch_usb(&watcher).await.is_ok() });
    tokio::spawn(auto_open(lab.clone(), caller));
    let _attending: JoinSet<()> = registry.sets().iter().map(|set| set.clone().attend()).collect();
    match site.is_some_and(|site| site.serves_mcp) {
        true => std::future::pending().await,
        false => serve_stdio(registry).await,
    }
    Ok(())
}

async fn serve_stdio(registry: Arc<ToolRegistry>) {
    let (stdio, left) = Stdio::start();
    let serving = async {
        match Server::new(registry.clone()).serve(stdio).await {
            Ok(running) => drop(running.waiting().await),
            Err(error) => tell(format_args!("boardhand: {error}")),
        }
    };
    // The library lingers for seconds after the client has gone, which no port should.
    tokio::select! {
        biased;
        () = left.cancelled() => {}
        () = serving => {}
    }
    registry.sets().iter().for_each(|set| set.client_left());
}
