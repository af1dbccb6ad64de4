package depot;

import com.kingsrook.qqq.backend.core.exceptions.QAuthenticationException;
import com.kingsrook.qqq.backend.core.model.metadata.QInstance;
import com.kingsrook.qqq.backend.core.model.session.QSession;
import com.kingsrook.qqq.backend.core.model.session.QUser;
import com.kingsrook.qqq.backend.core.modules.authentication.QAuthenticationModuleInterface;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** Signs people in by the tokens in a file, which is read each time so that an edit holds at once. */
public final class People implements QAuthenticationModuleInterface {
  static Path file;

  @Override
  public QSession createSession(QInstance instance, Map<String, String> given) throws QAuthenticationException {
    var people = new Properties();
    try (var reader = Files.newBufferedReader(file)) {
      people.load(reader);
    } catch (IOException error) {
      throw new QAuthenticationException("The file of people cannot be read.", error);
    }
    var entry = people.getProperty(String.valueOf(given.get("accessToken")));
    if (entry == null) {
      throw new QAuthenticationException("Unknown token.");
    }
    var words = List.of(entry.trim().split("\\s+"));
    var user = new QUser();
    user.setIdReference(words.get(0));
    return new QSession()
        .withUser(user)
        .withPermissions(words.subList(1, words.size()))
        .withValueForFrontend("user", new HashMap<>(Map.of("id", words.get(0))));
  }

  @Override
  public boolean isSessionValid(QInstance instance, QSession session) {
    return session != null;
  }
}
