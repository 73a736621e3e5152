//! A named pipe. Other users may not write to it, but could make one of the same name once it is
//! gone. So its name is random, and each end shows a token from a file in the user's own profile.

use std::{fs, io, path::Path, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions},
    time::{sleep, timeout},
};

const ERROR_PIPE_BUSY: i32 = 231;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) type Incoming = NamedPipeServer;

/// The pipe's name, the guest's token and the host's.
type Tokens = [[u8; 16]; 3];

pub(crate) struct Listener {
    tokens: Tokens,
    next: NamedPipeServer,
}

impl Listener {
    pub(super) fn bind(place: &Path) -> io::Result<Self> {
        let mut tokens = Tokens::default();
        getrandom::fill(tokens.as_flattened_mut()).map_err(|error| io::Error::other(error.to_string()))?;
        let next = ServerOptions::new().first_pipe_instance(true).create(name(&tokens))?;
        fs::write(place, tokens.as_flattened())?;
        Ok(Self { tokens, next })
    }

    /// Accepts a connection. The returned future checks that it comes from the same user.
    pub(super) async fn accept(&mut self) -> io::Result<impl Future<Output = io::Result<Incoming>> + use<>> {
        let connected = self.next.connect().await;
        let mut pipe = std::mem::replace(&mut self.next, ServerOptions::new().create(name(&self.tokens))?);
        let [_, guests, own] = self.tokens;
        Ok(async move {
            connected?;
            expect(&mut pipe, guests).await?;
            pipe.write_all(&own).await.map(|()| pipe)
        })
    }
}

pub(super) async fn connect(place: &Path) -> io::Result<NamedPipeClient> {
    let bytes = fs::read(place)?;
    let tokens: Tokens = bytes.as_chunks().0.try_into().map_err(io::Error::other)?;
    let open = async {
        loop {
            match ClientOptions::new().open(name(&tokens)) {
                Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY) => sleep(Duration::from_millis(10)).await,
                opened => return opened,
            }
        }
    };
    let mut pipe = timeout(HANDSHAKE_TIMEOUT, open).await??;
    pipe.write_all(&tokens[1]).await?;
    expect(&mut pipe, tokens[2]).await.map(|()| pipe)
}

fn name(tokens: &Tokens) -> String {
    format!(r"\\.\pipe\boardhand-{}", hex::encode(tokens[0]))
}

async fn expect(pipe: &mut (impl AsyncReadExt + Unpin), token: [u8; 16]) -> io::Result<()> {
    let mut shown = [0; 16];
    timeout(HANDSHAKE_TIMEOUT, pipe.read_exact(&mut shown)).await??;
    if shown == token { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
