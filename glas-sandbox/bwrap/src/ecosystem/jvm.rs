//! Java, with Maven and Gradle.

use super::{Cache, Ecosystem, Format, Program, Settings, Toolchain};

const JAVA: Program = Program {
    home: Some("JAVA_HOME"),
    secrets: &["conf/management/jmxremote.password"],
    ..Program::unpacked("java", &["release"])
};

const MAVEN_KEYS: &[&str] = &[
    "activeProfiles",
    "localRepository",
    "mirrors",
    "offline",
    "pluginGroups",
    "profiles.profile.activation",
    "profiles.profile.id",
    "profiles.profile.pluginRepositories",
    "profiles.profile.repositories",
];

pub(super) const MAVEN: Ecosystem = Ecosystem {
    markers: &["pom.xml"],
    programs: &[
        JAVA,
        Program {
            settings: Some(Settings {
                places: &["conf/settings.xml"],
                format: Format::Xml,
                keys: MAVEN_KEYS,
            }),
            ..Program::unpacked("mvn", &["boot/plexus-classworlds*"])
        },
    ],
    checks: &["java -version", "mvn --version"],
    // Distributions keep a part of Java and of Maven under `/etc`.
    read_only: &["/etc/java*", "/etc/m2.conf", "/etc/maven/m2.conf", "/etc/maven/logging"],
    secrets: &["/etc/java*/management/jmxremote.password"],
    settings: &[Settings {
        places: &["/etc/maven/settings.xml", "~/.m2/settings.xml"],
        format: Format::Xml,
        keys: MAVEN_KEYS,
    }],
    caches: &[Cache::readable("$MAVEN_REPOSITORY"), Cache::readable("~/.m2/wrapper")],
    offline: &[("MAVEN_ARGS", "--offline")],
    ..Ecosystem::new("Maven", Toolchain::Java)
};

pub(super) const GRADLE: Ecosystem = Ecosystem {
    markers: &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
    programs: &[Program {
        secrets: &["init.d/*.gradle*", "gradle.properties"],
        ..Program::unpacked("gradle", &["lib/gradle-launcher*"])
    }],
    checks: &["java -version"],
    settings: &[Settings {
        places: &["$GRADLE_USER_HOME/gradle.properties"],
        format: Format::Lines,
        keys: &["org.gradle.caching", "org.gradle.parallel", "org.gradle.workers.max"],
    }],
    // The rest of `caches` holds other projects' compiled build scripts, with any password in them.
    caches: &[
        Cache::at("$GRADLE_USER_HOME/caches/modules-2"),
        Cache::at("$GRADLE_USER_HOME/jdks"),
        Cache::at("$GRADLE_USER_HOME/wrapper"),
    ],
    ..Ecosystem::new("Gradle", Toolchain::Java)
};
