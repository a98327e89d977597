//! What `launch` does alike on every API: how it chooses a device, and what it gives back.

use std::time::Duration;

use crate::monitor::Error;

pub struct Launched {
    /// Each buffer's argument number and final contents.
    pub buffers: Vec<(usize, Vec<u8>)>,
    pub best_time: Option<Duration>,
}

/// `wanted` is a number, or a part of a name.
pub fn device_number(names: &[String], wanted: &str) -> Result<usize, Error> {
    let found = match wanted.parse::<usize>() {
        Ok(number) => Some(number).filter(|&number| number < names.len()),
        Err(_) => names.iter().position(|name| name.to_lowercase().contains(&wanted.to_lowercase())),
    };
    found.ok_or_else(|| {
        let known: Vec<_> = names.iter().zip(0..).map(|(name, n)| format!("{n}: {name}")).collect();
        Error::Unsuitable(format!("there is no device `{wanted}`; the devices are {}", known.join(", ")))
    })
}
