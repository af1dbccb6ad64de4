package depot;

import com.kingsrook.qqq.backend.core.actions.metadata.MetaDataAction;
import com.kingsrook.qqq.backend.core.actions.metadata.ProcessMetaDataAction;
import com.kingsrook.qqq.backend.core.actions.metadata.TableMetaDataAction;
import com.kingsrook.qqq.backend.core.actions.permissions.PermissionsHelper;
import com.kingsrook.qqq.backend.core.actions.permissions.TablePermissionSubType;
import com.kingsrook.qqq.backend.core.actions.tables.QueryAction;
import com.kingsrook.qqq.backend.core.actions.values.SearchPossibleValueSourceAction;
import com.kingsrook.qqq.backend.core.context.QContext;
import com.kingsrook.qqq.backend.core.exceptions.QAuthenticationException;
import com.kingsrook.qqq.backend.core.exceptions.QException;
import com.kingsrook.qqq.backend.core.exceptions.QNotFoundException;
import com.kingsrook.qqq.backend.core.exceptions.QPermissionDeniedException;
import com.kingsrook.qqq.backend.core.model.actions.metadata.MetaDataInput;
import com.kingsrook.qqq.backend.core.model.actions.metadata.ProcessMetaDataInput;
import com.kingsrook.qqq.backend.core.model.actions.metadata.TableMetaDataInput;
import com.kingsrook.qqq.backend.core.model.actions.tables.query.QQueryFilter;
import com.kingsrook.qqq.backend.core.model.actions.tables.query.QueryInput;
import com.kingsrook.qqq.backend.core.model.actions.values.SearchPossibleValueSourceInput;
import com.kingsrook.qqq.backend.core.model.metadata.QInstance;
import com.kingsrook.qqq.backend.core.utils.JsonUtils;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.json.JSONObject;

/** The routes of QQQ's HTTP API that the connector uses. Each hands over to QQQ's own action. */
final class Api implements HttpHandler {
  private static final Pattern FIELD = Pattern.compile("(?s) name=\"(\\w+)\".*?\r\n\r\n(.*?)\r\n--");

  private record Request(List<String> parts, String query, String body) {}

  private interface Route {
    Object answer(Request request) throws Exception;
  }

  private static final Map<String, Route> ROUTES = Map.of(
      "POST /qqq/v1/manageSession", it -> Map.of("values", QContext.getQSession().getValuesForFrontend()),
      "GET /qqq/v1/metaData", it -> new MetaDataAction().execute(new MetaDataInput()),
      "GET /qqq/v1/metaData/table/*", it -> table(it.parts.get(0)),
      "GET /qqq/v1/metaData/process/*", it -> process(it.parts.get(0)),
      "POST /qqq/v1/table/*/query", it -> query(it.parts.get(0), new JSONObject(it.body)),
      "POST /qqq/v1/processes/*/init", it -> Runs.advance(it.parts.get(0), null, null, form(it.body)),
      "POST /qqq/v1/processes/*/*/step/*",
          it -> Runs.advance(it.parts.get(0), it.parts.get(1), it.parts.get(2), form(it.body)),
      "GET /qqq/v1/processes/*/*/status/*", it -> Runs.status(it.parts.get(1), it.parts.get(2)),
      "GET /processes/*/*/records", it -> Runs.records(it.parts.get(1)),
      "GET /processes/*/possibleValues/*", it -> choices(it.parts.get(0), it.parts.get(1), it.query));

  private final QInstance instance;

  Api(QInstance instance) {
    this.instance = instance;
  }

  @Override
  public void handle(HttpExchange exchange) throws IOException {
    int status = 200;
    Object answer;
    try {
      answer = route(exchange);
    } catch (Exception error) {
      status = error instanceof QAuthenticationException ? 401
          : error instanceof QPermissionDeniedException ? 403
          : error instanceof QNotFoundException ? 404 : 500;
      answer = Map.of("error", String.valueOf(error.getMessage()));
    } finally {
      QContext.clear();
    }
    var bytes = JsonUtils.toJson(answer).getBytes(StandardCharsets.UTF_8);
    exchange.getResponseHeaders().set("Content-Type", "application/json");
    exchange.sendResponseHeaders(status, bytes.length);
    try (var out = exchange.getResponseBody()) {
      out.write(bytes);
    }
  }

  private Object route(HttpExchange exchange) throws Exception {
    var body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
    var line = exchange.getRequestMethod() + " " + exchange.getRequestURI().getPath();
    if (line.equals("GET /")) {
      return Map.of("application", "depot");
    }
    var bearer = Objects.requireNonNullElse(exchange.getRequestHeaders().getFirst("Authorization"), "");
    QContext.init(instance, new People().createSession(instance, Map.of("accessToken", bearer.replace("Bearer ", ""))));
    for (var route : ROUTES.entrySet()) {
      var match = Pattern.compile(route.getKey().replace("*", "([^/]+)")).matcher(line);
      if (match.matches()) {
        var parts = IntStream.rangeClosed(1, match.groupCount()).mapToObj(match::group).toList();
        return route.getValue().answer(new Request(parts, exchange.getRequestURI().getQuery(), body));
      }
    }
    throw new QNotFoundException("No such route.");
  }

  private static Object table(String name) throws QException {
    var input = new TableMetaDataInput();
    input.setTableName(name);
    PermissionsHelper.checkTablePermissionThrowing(input, TablePermissionSubType.READ);
    return new TableMetaDataAction().execute(input).getTable();
  }

  private static Object process(String name) throws QException {
    var input = new ProcessMetaDataInput();
    input.setProcessName(name);
    PermissionsHelper.checkProcessPermissionThrowing(input, name);
    return new ProcessMetaDataAction().execute(input).getProcess();
  }

  private static Object query(String table, JSONObject body) throws Exception {
    var input = new QueryInput(table).withFilter(JsonUtils.toObject(body.get("filter").toString(), QQueryFilter.class));
    PermissionsHelper.checkTablePermissionThrowing(input, TablePermissionSubType.READ);
    return Map.of("records", new QueryAction().execute(input).getRecords());
  }

  private static Object choices(String process, String name, String query) throws QException {
    var input = new SearchPossibleValueSourceInput();
    PermissionsHelper.checkProcessPermissionThrowing(input, process);
    var fields = QContext.getQInstance().getProcess(process).getInputFields().stream();
    var field = fields.filter(it -> it.getName().equals(name)).findFirst().orElseThrow();
    input.setPossibleValueSourceName(field.getPossibleValueSourceName());
    if (query != null) {
      input.setIdList(List.of(query.substring("ids=".length())));
    }
    return Map.of("options", new SearchPossibleValueSourceAction().execute(input).getResults());
  }

  private static Map<String, String> form(String multipart) {
    var fields = new HashMap<String, String>();
    FIELD.matcher(multipart).results().forEach(field -> fields.put(field.group(1), field.group(2)));
    return fields;
  }
}
