//! Forges, and the repairs that go through them.

mod action;
mod calculator;
mod conformance;
mod fake;
mod faults;
mod github;
mod healing;
mod http;
mod large_files;
mod limits;
mod openapi;
mod polling;
mod proxy;
mod quirks;
pub(crate) mod site;

/// Makes each claim, a function of a `Site`, a test on each of the forges.
macro_rules! on_forges {
    ([$($forge:tt),*] $claims:tt) => { $(crate::forges::on_forges!($forge $claims);)* };
    (gitea $claims:tt) => { crate::forges::on_forges!(@ gitea, ignore = "needs Gitea", $claims); };
    ($forge:ident $claims:tt) => { crate::forges::on_forges!(@ $forge, cfg(test), $claims); };
    (@ $forge:ident, $attribute:meta, [$($claim:ident),* $(,)?]) => {
        mod $forge {
            $(#[test]
            #[$attribute]
            fn $claim() {
                super::$claim(crate::forges::site::Site::$forge());
            })*
        }
    };
}
use on_forges;
