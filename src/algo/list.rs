//! The macro that turns the list of algorithms into their modules and the values of `--algo`.

macro_rules! algorithms {
    ($($(#[$condition:meta])? $module:ident: $name:ident = $purpose:literal $(| $other:ident = $its_purpose:literal)*,)*) => {
        $($(#[$condition])? pub mod $module;)*

        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
        #[serde(rename_all = "kebab-case")]
        pub enum Algo {
            $($(#[$condition])? $name, $($other,)*)*
        }

        impl Algo {
            /// What this algorithm is for, as the help says it.
            pub fn purpose(self) -> &'static str {
                match self {
                    $($(#[$condition])? Self::$name => $purpose, $(Self::$other => $its_purpose,)*)*
                }
            }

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
