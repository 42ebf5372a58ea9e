//! One table in the settings, strictly divided between the shared keys and a transport's own.

use std::borrow::Cow;
use std::marker::PhantomData;

use glas_core::registry::ConfigFault;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Transport;
use crate::settings::Settings;

/// Serde's `flatten` would let an unknown key pass, and lose the path of a wrong value.
#[derive(Deserialize)]
#[serde(transparent, bound = "")]
pub(crate) struct SettingsTable<T>(Map<String, Value>, #[serde(skip)] PhantomData<T>);

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct CombinedSchema<C> {
    #[schemars(flatten)]
    shared: Settings,
    #[schemars(flatten)]
    own: C,
}

impl<T: Transport> JsonSchema for SettingsTable<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("channels.{}", T::ID).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        CombinedSchema::<T::Config>::json_schema(generator)
    }
}

fn keys_of<C: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(C);
    let properties = schema.get("properties").and_then(Value::as_object);
    properties.into_iter().flat_map(Map::keys).cloned().collect()
}

impl<T: Transport> SettingsTable<T> {
    pub(crate) fn divide(self) -> Result<(Settings, T::Config), ConfigFault> {
        let (shared_keys, own_keys) = (keys_of::<Settings>(), keys_of::<T::Config>());
        let (shared, own): (Map<_, _>, Map<_, _>) =
            self.0.into_iter().partition(|(key, _)| shared_keys.contains(key));
        if let Some(unknown) = own.keys().find(|key| !own_keys.contains(key)) {
            let known = [shared_keys, own_keys].concat().join("`, `");
            let detail = format!("unknown field `{unknown}`, expected one of `{known}`");
            return Err(ConfigFault::Shape { path: vec![unknown.clone()], detail });
        }
        let settings: Settings = serde_path_to_error::deserialize(Value::Object(shared))?;
        let config = serde_path_to_error::deserialize(Value::Object(own))?;
        T::validate(&config)?;
        Ok((settings.checked::<T>()?, config))
    }
}
