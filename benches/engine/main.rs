//! The engine beside its peers, the bare store and a shell loop, in one run: `cargo bench --bench engine`.
//!
//! Words after `--` choose parts: `throughput`, `processes`, `sandbox`, `scale`, `history`, `waiting`.
//! `MENDLOOP_PEERS` is a command that prints the peers' figures. Stores go under `target/`.

mod chart;
mod fixture;
mod growth;
mod http;
mod throughput;

use fixture::Result;

fn main() -> Result<()> {
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let [lanes, count] = &words[..]
        && lanes == "lanes"
    {
        return throughput::print_lanes(count.parse()?);
    }
    type Part = fn() -> Result<()>;
    let parts: [(&str, Part); 6] = [
        ("throughput", throughput::compare),
        ("processes", throughput::processes),
        ("sandbox", throughput::sandbox),
        ("scale", growth::scale),
        ("history", growth::history),
        ("waiting", growth::waiting),
    ];
    println!("| Measure | mendloop | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|");
    parts
        .iter()
        .filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name))
        .try_for_each(|(_, part)| part())
}
