import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a script of Flink SQL in this process until SIGTERM. The first argument is the script, and each other a setting, name=value. */
public class FlinkRunner {
    private static final Pattern SET = Pattern.compile("SET '(.*)' = '(.*)'");

    public static void main(String[] args) {
        // What the last checkpoint holds is durable and committed, so there is nothing to close.
        // Without the halt, a JVM that was sent SIGTERM exits with 143.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        try {
            run(args);
        } catch (Throwable failure) {
            while (failure.getCause() != null) {
                System.err.println(failure);
                failure = failure.getCause();
            }
            failure.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }

    private static void run(String[] args) throws Exception {
        Configuration settings = new Configuration();
        for (int i = 1; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            settings.setString(pair[0], pair[1]);
        }
        Files.writeString(Path.of(System.getProperty("counters")), "{}");
        TableEnvironment tables = TableEnvironment.create(settings);
        for (String statement : args[0].strip().split(";\\s*")) {
            Matcher set = SET.matcher(statement);
            if (set.matches()) {
                tables.getConfig().set(set.group(1), set.group(2));
            } else {
                tables.executeSql(statement).await();
            }
        }
    }
}
