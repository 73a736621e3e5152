//! One connection to the coordinator. It knows its client by the connection, and keeps a place
//! acquired when that ends.

use std::{net::SocketAddr, time::Duration};

use prost::Message;
use tokio::time::{sleep, timeout};

use super::{
    Farm, FarmError,
    grpc::{Channel, GrpcCall},
    inventory::Inventory,
    messages::{ClientIn, ClientOut, PlaceRequest, Reservations, Startup, Subscribe, SyncMark},
};
use crate::socket::{dial::dial, stream::tune};

const SYNC_LIMIT: Duration = Duration::from_secs(10);
/// The coordinator serves one call at a time, and gives an exporter 10 s for each resource.
const CALL_LIMIT: Duration = Duration::from_secs(30);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Coordinator {
    farm: Farm,
    pub address: SocketAddr,
    channel: Channel,
    stream: GrpcCall,
    inventory: Inventory,
    syncs: u64,
}

impl Coordinator {
    pub async fn connect(farm: &Farm) -> Result<Self, FarmError> {
        let socket = dial(&farm.coordinator, None).await;
        let socket = socket.map_err(|error| FarmError::Coordinator(format!("no labgrid coordinator: {error}")))?;
        let greeting = async {
            let address = tune(&socket).and(socket.peer_addr()).map_err(|error| error.to_string())?;
            let channel = Channel::new(socket, "labgrid.Coordinator").await?;
            let mut stream = channel.start("ClientStream").await?;
            let version = concat!("boardhand ", env!("CARGO_PKG_VERSION")).into();
            stream.send(&ClientIn { startup: Some(Startup { version, name: farm.user.clone() }), ..<_>::default() })?;
            for all_places in [true, false] {
                let subscribe = Some(Subscribe { all_places, all_resources: !all_places });
                stream.send(&ClientIn { subscribe, ..<_>::default() })?;
            }
            let inventory = Inventory::new(&farm.user);
            let mut coordinator = Self { farm: farm.clone(), address, channel, stream, inventory, syncs: 0 };
            coordinator.sync().await.map(|()| coordinator)
        };
        within(SYNC_LIMIT, farm, greeting).await
    }

    /// The farm's state after any acquire or release that is under way has finished.
    pub async fn refresh(&mut self) -> Result<&Inventory, FarmError> {
        // This call waits for the lock that those hold.
        self.inventory.reservations = self.ask::<Reservations>("GetReservations", &()).await?.all;
        within(SYNC_LIMIT, &self.farm.clone(), self.sync()).await?;
        Ok(&self.inventory)
    }

    pub async fn acquire(&mut self, place: &str) -> Result<(), FarmError> {
        self.ask::<()>("AcquirePlace", &PlaceRequest { place: place.into(), from_user: None }).await?;
        // The earlier state would make the place look lost.
        if self.refresh().await.is_err() {
            self.inventory.note_acquired(place);
        }
        Ok(())
    }

    /// Does nothing to a place that is not ours.
    pub async fn release(&self, place: &str) -> Result<(), FarmError> {
        self.ask("ReleasePlace", &PlaceRequest { place: place.into(), from_user: Some(self.farm.user.clone()) }).await
    }

    /// Waits until `place` may no longer be used, however often the coordinator goes away meanwhile.
    pub async fn loss_of(&mut self, place: &str) -> FarmError {
        loop {
            if let Err(loss) = self.inventory.still_ours(place) {
                return loss;
            }
            if self.next().await.is_err() {
                *self = loop {
                    sleep(RECONNECT_INTERVAL).await;
                    if let Ok(again) = Self::connect(&self.farm).await {
                        break again;
                    }
                };
            }
        }
    }

    async fn ask<T: Message + Default>(&self, method: &str, question: &impl Message) -> Result<T, FarmError> {
        within(CALL_LIMIT, &self.farm, self.channel.ask(method, question)).await
    }

    async fn sync(&mut self) -> Result<(), String> {
        self.syncs += 1;
        let sync = Some(SyncMark { id: self.syncs });
        self.stream.send(&ClientIn { sync: sync.clone(), ..<_>::default() })?;
        while self.next().await? != sync {}
        Ok(())
    }

    /// Takes the next message in.
    async fn next(&mut self) -> Result<Option<SyncMark>, String> {
        let ClientOut { sync, updates } = self.stream.receive().await?.ok_or("it has hung up")?;
        updates.into_iter().for_each(|update| self.inventory.update(update));
        Ok(sync)
    }
}

async fn within<T>(
    limit: Duration,
    farm: &Farm,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, FarmError> {
    let result = timeout(limit, work).await.unwrap_or_else(|_| Err(format!("no answer in {} s", limit.as_secs())));
    result
        .map_err(|why| FarmError::Coordinator(format!("the labgrid coordinator at {} failed: {why}", farm.coordinator)))
}
