//! How large the user lets the cache grow.

use std::env;

pub const DEFAULT: u64 = 1 << 30;
const VARIABLE: &str = "SPIRV_SAN_CACHE_SIZE";

#[derive(Debug, thiserror::Error)]
#[error("{VARIABLE} is {0:?}, which is not a size such as 500M or 2G")]
pub struct NotASize(String);

/// The most bytes that the cache may take.
pub fn limit() -> Result<u64, NotASize> {
    let value = env::var_os(VARIABLE).unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => Ok(DEFAULT),
        text => bytes_in(text).ok_or_else(|| NotASize(text.to_owned())),
    }
}

fn bytes_in(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match text[number.len()..].to_ascii_uppercase().as_str() {
        "" | "B" => 1,
        "K" | "KB" | "KIB" => 1 << 10,
        "M" | "MB" | "MIB" => 1 << 20,
        "G" | "GB" | "GIB" => 1 << 30,
        _ => return None,
    };
    number.trim_end().parse::<u64>().ok()?.checked_mul(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_a_whole_number_with_a_unit() {
        let sizes = ["0", "4096", "3k", "500 MB", "2GiB"].map(bytes_in);
        assert_eq!(sizes, [0, 4096, 3 << 10, 500 << 20, 2 << 30].map(Some));
        assert_eq!(["G", "-1", "1.5G", "2 lots", "99999999999G"].map(bytes_in), [None; 5]);
    }
}
