//! Shows a site table and its counts, for `sites` and `--stats`.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::abi::{Location, Site, SiteTable, Tally};
use crate::text::{demangled, printable};

const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn write(out: &mut dyn Write, table: &SiteTable, format: Format, with_sites: bool) -> io::Result<()> {
    let sites = with_sites.then_some(table.sites.as_slice());
    match format {
        Format::Text => write_text(out, table, sites.unwrap_or_default()),
        Format::Json => write_json(out, &table_json(table, sites)),
    }
}

/// For several modules, each with its name.
pub fn write_each(
    out: &mut dyn Write,
    tables: &[(String, SiteTable)],
    format: Format,
    with_sites: bool,
) -> io::Result<()> {
    match format {
        Format::Text => tables.iter().enumerate().try_for_each(|(index, (name, table))| {
            writeln!(out, "{}{}", if index > 0 { "\n" } else { "" }, printable(name))?;
            write(out, table, format, with_sites)
        }),
        Format::Json => {
            let named = |(name, table): &(String, SiteTable)| {
                let mut module = table_json(table, with_sites.then_some(&table.sites));
                module["name"] = json!(name);
                module
            };
            write_json(out, &json!({"version": JSON_VERSION, "modules": tables.iter().map(named).collect::<Vec<_>>()}))
        }
    }
}

/// Checked, proved safe and unchecked.
fn sums<'t>(tallies: impl IntoIterator<Item = &'t Tally>) -> [u128; 3] {
    tallies.into_iter().fold([0; 3], |[checked, safe, unchecked], tally| {
        let left: u128 = tally.unchecked.values().map(|&count| u128::from(count)).sum();
        [checked + u128::from(tally.checked), safe + u128::from(tally.proved_safe), unchecked + left]
    })
}

fn write_text(out: &mut dyn Write, table: &SiteTable, sites: &[Site]) -> io::Result<()> {
    for site in sites {
        writeln!(out, "{:<#9x} {:<20} {site}", site.caller, printable(&site.kind))?;
    }
    if !sites.is_empty() {
        writeln!(out)?;
    }
    let checks = &table.coverage.checks;
    writeln!(out, "{:<24}{:>9}{:>13}{:>11}", "check", "checked", "proved safe", "unchecked")?;
    let rows = checks.iter().map(|(name, tally)| (name.as_str(), sums([tally])));
    for (name, [checked, safe, unchecked]) in rows.chain([("total", sums(checks.values()))]) {
        writeln!(out, "{:<24}{checked:>9}{safe:>13}{unchecked:>11}", printable(name))?;
    }
    for (name, tally) in checks {
        for (reason, count) in &tally.unchecked {
            writeln!(out, "unchecked: {count} x {}: {}", printable(name), printable(reason))?;
        }
    }
    table.coverage.notes.iter().try_for_each(|note| writeln!(out, "note: {}", printable(note)))
}

fn write_json(out: &mut dyn Write, document: &Value) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}

fn table_json(table: &SiteTable, sites: Option<&[Site]>) -> Value {
    let [checked, proved_safe, unchecked] =
        sums(table.coverage.checks.values()).map(|sum| u64::try_from(sum).unwrap_or(u64::MAX));
    let mut document = json!({
        "version": JSON_VERSION,
        "on_error": table.on_error,
        "total": {"checked": checked, "proved_safe": proved_safe, "unchecked": unchecked},
        "checks": table.coverage.checks,
        "notes": table.coverage.notes,
    });
    if let Some(sites) = sites {
        document["sites"] = sites.iter().map(site_json).collect();
    }
    document
}

fn site_json(site: &Site) -> Value {
    let place = |function: &str, location: &Option<Location>| match location {
        Some(at) => {
            json!({"function": demangled(function), "file": at.file.as_ref(), "line": at.line, "column": at.column})
        }
        None => json!({"function": demangled(function)}),
    };
    json!({
        "caller": site.caller,
        "kind": site.kind.as_ref(),
        "check": site.check.as_ref(),
        "operation": site.operation.as_ref(),
        "kernels": site.kernels.iter().map(AsRef::as_ref).collect::<Vec<&str>>(),
        "location": place(&site.function, &site.location),
        "inlined_at": site.inlined_at.iter().map(|call| place(&call.function, &call.location)).collect::<Vec<_>>(),
    })
}
