package depot;

import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.concurrent.Executors;

/** Serves the depot on loopback. Its arguments are the port and the file of people. */
public final class Main {
  public static void main(String[] arguments) throws Exception {
    var address = new InetSocketAddress(InetAddress.getByName("127.0.0.1"), Integer.parseInt(arguments[0]));
    var api = new Api(Depot.open(Path.of(arguments[1])));
    var server = HttpServer.create(address, 0);
    server.createContext("/", api);
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
  }
}
