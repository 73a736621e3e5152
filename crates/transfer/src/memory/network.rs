//! A TFTP server that lives for one `tftpboot`, on the address that faces the board.

use std::{
    fs::File,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use boardhand_dialect::{CTRL_C, CommandSet, Conversation, run_internal};
use boardhand_link::{OrLog, list_network};
use boardhand_session::{Cause, Failure, Job, Writer};
use ipnet::Ipv4Net;
use tokio::{
    net::UdpSocket,
    time::{Instant, sleep, timeout_at},
};

use super::{NO_COMMAND, lacks, variable};
use crate::{
    FileRequest, cancelled,
    command::{prepare_for, run_step},
    failed, local,
    protocol::{Source, tftp::Server},
    timing::{TFTP_INTERRUPT, TFTP_RESEND},
    unsupported,
};

const WELL_KNOWN_PORT: u16 = 69;

pub(super) async fn load_by_tftp(c: &mut Conversation, request: &FileRequest, address: u64) -> Result<(), Failure> {
    let output = run_step(c, CommandSet::Uboot, "printenv ipaddr serverip tftpdstp autostart").await?;
    let ip = |name| variable(&output, name).and_then(|text| text.parse::<Ipv4Addr>().ok());
    let board = ip("ipaddr").ok_or_else(|| unsupported("U-Boot has no `ipaddr`: set it, or run dhcp"))?;
    if variable(&output, "autostart").is_some_and(|value| value.starts_with(['y', 'Y', 't', 'T', '1'])) {
        return Err(unsupported("with `autostart` set, U-Boot would boot the file before it is checked"));
    }
    let adapters = tokio::task::spawn_blocking(list_network).await.unwrap_or_default();
    let ours = adapters.iter().filter(|adapter| adapter.up).flat_map(|adapter| &adapter.addresses);
    let ours: Vec<_> = ours.filter_map(|address| address.parse().ok()).collect();
    let server = facing(&ours, board, ip("serverip")).ok_or_else(|| {
        unsupported(format!("this machine has no address on the network of {board}, and `serverip` is none of its"))
    })?;
    (request.may_listen)(server.into())?;
    let port = variable(&output, "tftpdstp").and_then(|port| port.parse().ok()).unwrap_or(WELL_KNOWN_PORT);
    let socket = bind((server, port).into()).await?;

    let name = format!("boardhand{}", c.new_id());
    let source = Source::new(local::rewound(&request.local.file)?).map_err(local::failed)?;
    let mut served = Server::new(source, &name, IpAddr::V4(board));
    let dialect = prepare_for(c, CommandSet::Uboot).await?;
    let (job, writer, mut failure) = (c.job().clone(), c.session().writer()?, None);
    let serving = async {
        failure = serve(&mut served, socket, &job, request.idle_limit()).await.err();
        if failure.is_some() {
            stop(&job, &writer).await;
        }
        std::future::pending().await
    };
    let command = format!("tftpboot {address:#x} {server}:{name}");
    let output = tokio::select! {
        output = run_internal(c, dialect, &command) => output?,
        never = serving => never,
    };
    match failure {
        Some(failure) => Err(failure),
        None if output.mentions(NO_COMMAND) => Err(lacks(CommandSet::Uboot, "tftpboot")),
        None if served.is_complete || output.mentions("Bytes transferred") => Ok(()),
        None => Err(output.explain(Cause::TransferFailed, "U-Boot did not fetch the file")),
    }
}

/// `serverip` if it is ours, as it may be behind a gateway; or else our address on the board's network.
fn facing(ours: &[Ipv4Net], board: Ipv4Addr, serverip: Option<Ipv4Addr>) -> Option<Ipv4Addr> {
    let named = ours.iter().find(|network| Some(network.addr()) == serverip);
    named.or(ours.iter().find(|network| network.contains(&board))).map(Ipv4Net::addr)
}

async fn bind(address: SocketAddr) -> Result<UdpSocket, Failure> {
    UdpSocket::bind(address).await.map_err(|error| {
        let cause = match error.kind() {
            io::ErrorKind::PermissionDenied => "that port needs root, or CAP_NET_BIND_SERVICE".into(),
            io::ErrorKind::AddrInUse => "another TFTP server is running".into(),
            _ => error.to_string(),
        };
        failed(format!("cannot listen on {address}: {cause}"))
    })
}

async fn serve(server: &mut Server<File>, socket: UdpSocket, job: &Job, idle_limit: Duration) -> Result<(), Failure> {
    let (mut packet, mut moved_at, mut sent_at) = ([0; 1024], Instant::now(), Instant::now());
    while !server.is_complete {
        let received = tokio::select! {
            () = job.interrupted() => return Err(cancelled()),
            received = timeout_at(sent_at + TFTP_RESEND, socket.recv_from(&mut packet)) => received,
        };
        match received {
            Ok(Ok((length, from)))
                if server.receive(from, &packet[..length]).map_err(|it| failed(it.to_string()))? =>
            {
                moved_at = Instant::now();
                job.update_transfer(|progress| progress.bytes = server.position());
            }
            // Windows reports an earlier packet that found no listener as an error here.
            Ok(_) => continue,
            Err(_) if moved_at.elapsed() > idle_limit => {
                let what =
                    if server.pending().is_some() { "stopped answering" } else { "sent no request that arrived" };
                return Err(failed(format!("the board {what}; check its cable, and this machine's firewall")));
            }
            Err(_) => job.update_transfer(|progress| progress.retries += u32::from(server.pending().is_some())),
        }
        if let Some((packet, client)) = server.pending() {
            socket.send_to(packet, client).await.or_log("send a TFTP packet");
        }
        sent_at = Instant::now();
    }
    Ok(())
}

/// Presses Ctrl-C once the command runs, and again in case the wire has lost it.
async fn stop(job: &Job, writer: &Writer) {
    job.until(|progress| progress.output.is_some()).await;
    for _ in 0..3 {
        writer.post(CTRL_C);
        sleep(TFTP_INTERRUPT).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_faces_the_board() {
        let ours = ["192.0.2.1/24", "198.51.100.1/24"].map(|network| network.parse().unwrap());
        let facing = |board: &str, serverip: &str| facing(&ours, board.parse().unwrap(), serverip.parse().ok());
        assert_eq!(facing("198.51.100.9", "198.51.100.2"), Some(ours[1].addr()));
        assert_eq!(facing("203.0.113.9", "192.0.2.1"), Some(ours[0].addr()));
        assert_eq!(facing("203.0.113.9", ""), None);
    }
}
