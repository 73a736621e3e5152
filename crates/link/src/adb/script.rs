//! A script on the device whose three streams are ours.

use std::process::Stdio;

use tokio::io::{copy, duplex, split};

use super::{Adb, server, shell};
use crate::{LinkError, OrLog, RemoteScript, relay};

pub(super) async fn start(adb: &Adb, serial: &str, script: &str) -> Result<RemoteScript, LinkError> {
    if !shell::has_packets(&adb.ask(&["-s", serial, "features"]).await?) {
        return Err(LinkError::Unsupported(
            "this device's adbd is too old to carry a program's bytes unchanged".into(),
        ));
    }
    let [(stream, theirs), (errors, mut their_errors)] = [(); 2].map(|()| duplex(8 * relay::CHUNK));
    let (mut input, mut output) = split(theirs);
    if let Some(server) = adb.own_server().await {
        let (from, to) = server::open(server, serial, &shell::service(Some(script), true)?).await?.into_split();
        tokio::spawn(async move {
            tokio::select! {
                _ = shell::receive(from, &mut output, Some(their_errors), true) => {}
                _ = shell::send(input, to, true) => {}
            }
        });
        return Ok(RemoteScript { stream, errors });
    }
    if adb.has_text_streams {
        return Err(LinkError::Unsupported("adb.exe changes bytes, and its server cannot be reached directly".into()));
    }
    let mut command = adb.command();
    command.args(["-s", serial, "shell", "-T", "-e", "none", script]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| LinkError::os(format!("cannot start {}", adb.program().display()), error))?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, mut stdout), mut stderr) = pipes.ok_or_else(LinkError::closed)?;
    tokio::spawn(async move {
        let feed = async move {
            copy(&mut input, &mut stdin).await.or_log("write to adb");
            drop(stdin);
            std::future::pending().await
        };
        tokio::select! {
            () = feed => {}
            _ = async { tokio::join!(copy(&mut stdout, &mut output), copy(&mut stderr, &mut their_errors)) } => {}
        }
        drop(child);
    });
    Ok(RemoteScript { stream, errors })
}
