//! The checks that send data round a proven loop.

use super::{
    damage,
    wire::{Echo, Halt, SETTLE, Wire},
};
use crate::person::selftest::report::{Check, spread};

pub(super) const ROUND_TRIPS: u8 = 20;
/// At the usual rates, this outlasts the buffers of an adapter and its driver.
const BURST_SECONDS: f64 = 2.0;
/// A measured speed this far above the rate is no error of measurement.
const TOO_FAST: f64 = 1.2;

pub(super) async fn round_trip(wire: &mut Wire<'_>) -> Result<Check, Halt> {
    const NAME: &str = "round trip";
    let mut times = Vec::new();
    for byte in (b'a'..).take(ROUND_TRIPS.into()) {
        match carry(wire, &[byte]).await? {
            Ok(echo) => times.push(echo.took),
            Err(damage) => return Ok(Check::fail(NAME, damage)),
        }
    }
    Ok(Check::matched(NAME, format!("one byte: {}", spread(times))))
}

pub(super) async fn all_values(wire: &mut Wire<'_>, rate: Option<u32>) -> Result<Check, Halt> {
    let name = named("256 values", rate);
    if let Err(why) = wire.set_rate(rate).await? {
        return Ok(refused(name, &why));
    }
    Ok(match carry(wire, &Vec::from_iter(0..=u8::MAX)).await? {
        Ok(_) => Check::matched(name, "all came back unchanged"),
        Err(damage) => Check::fail(name, damage),
    })
}

pub(super) async fn burst(wire: &mut Wire<'_>, rate: Option<u32>) -> Result<Check, Halt> {
    let name = named("burst", rate);
    if let Err(why) = wire.set_rate(rate).await? {
        return Ok(refused(name, &why));
    }
    let mut bytes = vec![0; (wire.bytes_per_second() * BURST_SECONDS) as usize];
    // The same bytes each time, so that two reports can be compared.
    fastrand::Rng::with_seed(0).fill(&mut bytes);
    let seconds = match carry(wire, &bytes).await? {
        Ok(echo) => echo.took.as_secs_f64(),
        Err(damage) => return Ok(Check::fail(name, damage)),
    };
    let speed = match BURST_SECONDS / seconds {
        _ if rate.is_none() => String::new(),
        share if share > TOO_FAST => ": faster than this rate allows, so the port does not keep to it".into(),
        share => format!(", {:.0}% of the line's speed", share * 100.0),
    };
    Ok(Check::matched(name, format!("{} bytes came back unchanged in {seconds:.2} s{speed}", bytes.len())))
}

/// The inner error says where and how the bytes were damaged.
async fn carry(wire: &mut Wire<'_>, bytes: &[u8]) -> Result<Result<Echo, String>, Halt> {
    let before = wire.errors().unwrap_or_default();
    let mut echo = wire.exchange(bytes).await?;
    if echo.bytes == bytes {
        return Ok(Ok(echo));
    }
    // Stragglers belong to this check, and would spoil the next.
    echo.bytes.extend(wire.listen(SETTLE).await?);
    let errors = wire.errors().map(|now| format!("; the driver reports {}", now - before));
    Ok(Err(damage::describe(bytes, &echo.bytes) + &errors.unwrap_or_default()))
}

fn named(check: &str, rate: Option<u32>) -> String {
    rate.map_or(check.to_owned(), |rate| format!("{check} at {rate}"))
}

fn refused(name: String, why: &str) -> Check {
    Check::skipped(name, format!("this rate was refused: {why}"))
}
