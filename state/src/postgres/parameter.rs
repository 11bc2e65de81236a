//! Parameters that know their SQL type. A statement then needs no preparing, and so no session: behind a
//! pooler, each transaction may get another.

use tokio_postgres::types::{ToSql, Type};

pub(super) type Parameters<'a> = &'a [&'a dyn Parameter];

pub(super) trait Parameter: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

/// Its SQL type, and that of an array of it.
pub(super) trait Typed {
    const ONE: Type;
    const MANY: Type = Type::ANYARRAY;
}

macro_rules! sql_types {
    ($($rust:ty => $one:ident $many:ident),*) => {
        $(impl Typed for $rust {
            const ONE: Type = Type::$one;
            const MANY: Type = Type::$many;
        })*
    };
}

sql_types!(
    bool => BOOL BOOL_ARRAY, i16 => INT2 INT2_ARRAY, i32 => INT4 INT4_ARRAY, i64 => INT8 INT8_ARRAY,
    f64 => FLOAT8 FLOAT8_ARRAY, str => TEXT TEXT_ARRAY, String => TEXT TEXT_ARRAY,
    [u8] => BYTEA BYTEA_ARRAY, Vec<u8> => BYTEA BYTEA_ARRAY
);

impl<T: Typed + ?Sized> Typed for &T {
    const ONE: Type = T::ONE;
    const MANY: Type = T::MANY;
}

impl<T: Typed> Typed for Option<T> {
    const ONE: Type = T::ONE;
    const MANY: Type = T::MANY;
}

impl<T: Typed> Typed for Vec<T> {
    const ONE: Type = T::MANY;
}

impl<T: Typed + ToSql + Sync> Parameter for T {
    fn sql_type(&self) -> Type {
        T::ONE
    }
}

pub(super) fn typed(parameters: Parameters<'_>) -> Vec<(&(dyn ToSql + Sync), Type)> {
    parameters.iter().map(|it| (*it as _, it.sql_type())).collect()
}
