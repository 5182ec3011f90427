<!-- The benchmark's Java peers. java.go builds them, into the folder that the property "output" names. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>weir</groupId>
  <artifactId>bench-peers</artifactId>
  <version>0</version>

  <properties>
    <output>${project.basedir}/target</output>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-clients</artifactId>
      <version>4.4.0</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.kafka</groupId>
      <artifactId>spring-kafka</artifactId>
      <version>4.2.0</version>
    </dependency>
    <dependency>
      <groupId>io.confluent.parallelconsumer</groupId>
      <artifactId>parallel-consumer-core</artifactId>
      <version>0.5.3.3</version>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
      <version>2.15.0</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${output}</directory>
    <sourceDirectory>src</sourceDirectory>
    <defaultGoal>compiler:compile dependency:copy-dependencies dependency:copy</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <!-- Each peer's classpath gets one of two clients: Parallel Consumer fails on the current one. -->
          <excludeArtifactIds>kafka-clients</excludeArtifactIds>
          <artifactItems>
            <artifactItem>
              <groupId>org.apache.kafka</groupId>
              <artifactId>kafka-clients</artifactId>
              <outputDirectory>${output}/current-client</outputDirectory>
            </artifactItem>
            <artifactItem>
              <groupId>org.apache.kafka</groupId>
              <artifactId>kafka-clients</artifactId>
              <version>3.9.1</version>
              <outputDirectory>${output}/older-client</outputDirectory>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
