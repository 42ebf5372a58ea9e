//! Maven and Gradle on the system's Java. The registry serves the system's Maven repository.

use crate::project::{Project, tool};

const SOURCE: &str = "src/main/java/Sample.java";
const TEST: &str = r#"public class SampleTest {
    @org.junit.Test public void answer() {
        org.junit.Assert.assertTrue("answer was " + Sample.answer(), Sample.answer() == 42);
    }
}
"#;
const SETTINGS: &str = "<settings><mirrors><mirror>
  <id>own</id><mirrorOf>*</mirrorOf><url>$REGISTRY/maven</url>
</mirror></mirrors></settings>
";
const BUILD: &str = "plugins { id 'java' }
repositories { maven { url = '$REGISTRY/maven'; allowInsecureProtocol = true } }
dependencies { testImplementation 'junit:junit:4.x' }
test.testLogging.exceptionFormat = 'full'
";

fn project() -> Project {
    let mut project = Project::new();
    project
        .file(SOURCE, "class Sample { static int answer() { return 2 * 21; } }\n")
        .file("src/test/java/SampleTest.java", TEST)
        .install(r#"ln -s /usr/share/maven-repo "$SERVED/maven""#);
    project
}

/// Names the newest version that the system has.
fn plugin(name: &str) -> String {
    let folder = format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin");
    let entries = fs_err::read_dir(folder).expect("run cargo xtask test --all");
    let versions = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let numbers =
        |version: &String| -> Vec<u32> { version.split('.').flat_map(str::parse).collect() };
    let version = versions.max_by_key(numbers).unwrap();
    format!(
        "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
    )
}

#[test]
fn maven() {
    let plugins = ["resources", "compiler", "surefire"].map(plugin).concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion>
          <groupId>test.example</groupId><artifactId>sample</artifactId><version>1</version>
          <properties>
            <maven.compiler.source>17</maven.compiler.source>
            <maven.compiler.target>17</maven.compiler.target>
          </properties>
          <dependencies><dependency>
            <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
          </dependency></dependencies>
          <build><plugins>{plugins}</plugins></build>
        </project>"
    );
    project()
        .file("pom.xml", &pom)
        .file(".gitignore", "target/\n")
        .file("~/.m2/settings.xml", SETTINGS)
        .passes("mvn test", "Tests run: 1, Failures: 0, Errors: 0", SOURCE);
}

/// Gradle is slow to start, so one project serves for both ways to run it.
#[test]
fn gradle_from_sdkman_and_by_its_wrapper() {
    let mut project = project();
    project
        .file("settings.gradle", "rootProject.name = 'sample'\n")
        .file("build.gradle", BUILD)
        .file(".gitignore", ".gradle/\nbuild/\n")
        .profile("PATH=~/.sdkman/candidates/gradle/current/bin:$PATH")
        .install(&format!(
            r#"folder=$(echo {}/gradle-*); version=${{folder##*-}}
            jar --create --no-manifest --no-compress --file "$SERVED/gradle-bin.zip" -C "$folder/.." gradle-$version
            mkdir -p ~/.sdkman/candidates/gradle; cp -r "$folder" ~/.sdkman/candidates/gradle/$version
            ln -s $version ~/.sdkman/candidates/gradle/current
            gradle wrapper --gradle-distribution-url "$REGISTRY/gradle-bin.zip""#,
            tool("gradle/share")
        ));
    project.passes("gradle --version && ./gradlew test", "BUILD SUCCESSFUL", SOURCE);
}
