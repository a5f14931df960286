//! The macro that turns the list of algorithms into their modules and the values of `--algo`.

macro_rules! algorithms {
    ($($module:ident: $($name:ident)|+,)*) => {
        $(pub mod $module;)*

        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
        #[serde(rename_all = "kebab-case")]
        pub enum Algo {
            $($($name,)+)*
        }

        impl Algo {
            /// What can be done with this algorithm's type of settings.
            pub fn settings_type(self) -> settings::SettingsType {
                match self {
                    $($(Self::$name)|+ => settings::SettingsType::of::<$module::Settings>(),)*
                }
            }
        }
    };
}

pub(super) use algorithms;
