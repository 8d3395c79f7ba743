import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;

/** Serves the files beside it as a cube over XMLA, on the loopback port that it is given. */
public class Cube {
    public static void main(String[] arguments) throws Exception {
        Class.forName("org.hsqldb.jdbc.JDBCDriver");
        var database = DriverManager.getConnection("jdbc:hsqldb:mem:shop", "SA", "");
        for (String statement : Files.readAllLines(Path.of("sales.sql"))) {
            database.createStatement().execute(statement);
        }
        var context = new ServletContextHandler();
        var servlet = context.addServlet("mondrian.xmla.impl.MondrianXmlaServlet", "/xmla");
        servlet.setInitParameter("DataSourcesConfig", Path.of("sources.xml").toUri().toString());
        var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
        server.setHandler(context);
        server.start();
        server.join();
    }
}
