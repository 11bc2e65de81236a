//! Forges, and the repairs that go through them.

mod calculator;
mod conformance;
mod fake;
mod faults;
mod github;
mod http;
mod limits;
mod openapi;
mod polling;
mod proxy;
pub(crate) mod site;

/// Makes each claim, a function of a `Site`, a test on each of the forges.
macro_rules! on_forges {
    ([$($forge:ident),*] $claims:tt) => { $(crate::forges::on_forges!($forge $claims);)* };
    ($forge:ident [$($claim:ident),* $(,)?]) => {
        mod $forge {
            $(#[test]
            fn $claim() {
                if let Some(site) = crate::forges::site::Site::$forge() {
                    super::$claim(site);
                }
            })*
        }
    };
}
use on_forges;
