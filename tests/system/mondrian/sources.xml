<DataSources>
  <DataSource>
    <DataSourceName>Shop</DataSourceName>
    <DataSourceDescription>A small shop</DataSourceDescription>
    <URL>http://127.0.0.1/xmla</URL>
    <DataSourceInfo>Provider=mondrian;Jdbc=jdbc:hsqldb:mem:shop;JdbcUser=SA;JdbcDrivers=org.hsqldb.jdbc.JDBCDriver</DataSourceInfo>
    <ProviderName>Mondrian</ProviderName>
    <ProviderType>MDP</ProviderType>
    <AuthenticationMode>Unauthenticated</AuthenticationMode>
    <Catalogs>
      <Catalog name="Shop"><Definition>schema.xml</Definition></Catalog>
    </Catalogs>
  </DataSource>
</DataSources>
