package depot;

import com.kingsrook.qqq.backend.core.actions.processes.RunProcessAction;
import java.lang.reflect.Modifier;
import java.util.TreeSet;
import java.util.jar.JarFile;
import java.util.regex.Pattern;

/** Prints each name that the QQQ in use has for a control value of its engine or its bulk actions. */
public final class Constants {
  private static final Pattern CLASSES =
      Pattern.compile(".*/(actions/processes/RunProcessAction|implementations/(etl/streamed.*|bulk/(edit|delete))/\\w+)\\.class");
  private static final Pattern NAMES = Pattern.compile("FIELD_.*|.*_FIELD(_NAME)?|BASEPULL_.*");

  public static void main(String[] arguments) throws Exception {
    var names = new TreeSet<String>();
    try (var jar = new JarFile(RunProcessAction.class.getProtectionDomain().getCodeSource().getLocation().toURI().getPath())) {
      for (var path : jar.stream().map(it -> it.getName()).filter(CLASSES.asMatchPredicate()).toList()) {
        for (var field : Class.forName(path.replace(".class", "").replace('/', '.')).getDeclaredFields()) {
          if (Modifier.isStatic(field.getModifiers()) && NAMES.matcher(field.getName()).matches()) {
            field.setAccessible(true);
            names.add(String.valueOf(field.get(null)));
          }
        }
      }
    }
    names.forEach(System.out::println);
  }
}
