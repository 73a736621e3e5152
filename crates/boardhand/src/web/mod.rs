//! The site that boardhand serves over HTTP: the web console, and for `serve` MCP beside it.
//!
//! An agent may hold the token, so the console calls the lab under the agent's own policy.

mod api;
mod assets;
mod attachment;
mod guard;
mod message;
mod overview;
mod site;
mod socket;
mod wording;

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::RangeInclusive,
    path::PathBuf,
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use boardhand_api::{Code, Error};
use boardhand_lab::person::token;
use boardhand_toolset::WebConsole;
use tokio::net::TcpListener;

use self::{guard::Guard, site::Site};
use crate::{
    mcp::{Calls, ToolRegistry},
    stderr::tell,
};

pub struct Options {
    pub address: IpAddr,
    /// The first that is free is taken. With 0 the system chooses.
    pub ports: RangeInclusive<u16>,
    /// What clients may call this machine, besides localhost and its address.
    pub host_names: Vec<String>,
    pub token_file: Option<PathBuf>,
    pub serves_mcp: bool,
}

impl Options {
    /// The console alone, on loopback.
    pub fn console(ports: RangeInclusive<u16>, token_file: Option<PathBuf>) -> Self {
        Self { address: Ipv4Addr::LOCALHOST.into(), ports, host_names: Vec::new(), token_file, serves_mcp: false }
    }
}

/// A site that is open. It lasts as long as the server.
pub struct OpenSite {
    pub address: SocketAddr,
    token: String,
    pub calls: Calls,
}

impl OpenSite {
    /// The console's, which holds the token.
    pub fn url(&self) -> String {
        self.url_with(&self.token)
    }

    fn url_with(&self, token: &str) -> String {
        let ip = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        format!("http://{}/{token}/", SocketAddr::new(ip, self.address.port()))
    }
}

/// The console of a server, which must not keep that server alive.
pub struct Console(pub Weak<ToolRegistry>);

#[async_trait]
impl WebConsole for Console {
    async fn open(&self, ports: RangeInclusive<u16>) -> Result<(String, u16), Error> {
        let registry = self.0.upgrade().ok_or_else(|| Error::new(Code::Cancelled, "the server is ending"))?;
        open(&registry, &Options::console(ports, None)).await.map(|site| (site.url(), site.address.port()))
    }

    fn show_in_browser(&self, url: &str) -> io::Result<()> {
        token::show_in_browser(&self.0.upgrade().ok_or(io::Error::other("the server is ending"))?.lab, url)
    }
}

/// A server has one site: once that is open, `options` do not count.
pub async fn open<'a>(registry: &'a Arc<ToolRegistry>, options: &Options) -> Result<&'a OpenSite, Error> {
    let start = async || {
        let token = token::token(&registry.lab, options.token_file.as_deref())?;
        let (listener, address) = bind(options).await?;
        let site =
            Site::new(registry.clone(), Guard::new(token.clone(), options.host_names.clone()), options.serves_mcp);
        tokio::spawn(registry.closed.clone().run_until_cancelled_owned(Arc::new(site).accept(listener)));
        Ok(OpenSite { address, token, calls: Calls::default() })
    };
    registry.site.get_or_try_init(start).await
}

/// Opens the site and tells the user where it is, in the only line that ever shows the token.
pub async fn announce(registry: &Arc<ToolRegistry>, options: &Options) -> Result<(), Error> {
    let opened = open(registry, options).await?;
    if !opened.address.ip().is_loopback() {
        tell("boardhand: warning: plain HTTP shows the token and all output to the network; an SSH tunnel does not");
    }
    // A service's stderr is kept in a log.
    let (url, token) = match &options.token_file {
        Some(file) => (opened.url_with("TOKEN"), format!(" with the token in {}", file.display())),
        None => (opened.url(), String::new()),
    };
    let mcp = if options.serves_mcp { format!(" and MCP at {url}mcp") } else { String::new() };
    tell(format_args!("boardhand: the console is at {url}{mcp}{token}"));
    Ok(())
}

async fn bind(Options { address, ports, .. }: &Options) -> Result<(TcpListener, SocketAddr), Error> {
    let candidates: Vec<_> = ports.clone().map(|port| SocketAddr::new(*address, port)).collect();
    let bound = TcpListener::bind(candidates.as_slice()).await;
    bound.and_then(|listener| listener.local_addr().map(|address| (listener, address))).map_err(|error| {
        let code = if error.kind() == std::io::ErrorKind::AddrInUse { Code::PortBusy } else { Code::Io };
        Error::new(code, format!("cannot listen on {}: {error}", SocketAddr::new(*address, *ports.start())))
            .with_hint("Choose another port or address.")
    })
}
