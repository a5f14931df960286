//! The macro that turns the list of algorithms into their modules and the values of `--algo`.

macro_rules! algorithms {
    ($($(#[$condition:meta])? $module:ident: $name:ident $(| $other:ident)*,)*) => {
        $($(#[$condition])? pub mod $module;)*

        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
        #[serde(rename_all = "kebab-case")]
        pub enum Algo {
            $($(#[$condition])? $name, $($other,)*)*
        }

        impl Algo {
            /// What can be done with this algorithm's type of settings.
            pub fn settings_type(self) -> settings::SettingsType {
                match self {
                    $($(#[$condition])? Self::$name $(| Self::$other)* => {
                        settings::SettingsType::of::<$module::Settings>()
                    })*
                }
            }
        }
    };
}

pub(super) use algorithms;
